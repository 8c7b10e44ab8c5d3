#include "viewer_cli/analysis/diagnosis/script/transfer_lines.h"

namespace klt::viewer::diagnosis {
namespace {

constexpr uint32_t kLinesToTransfer = 6;

// A result comes to the CPU, and the next thing that the GPU gets is made of it.
bool Returns(const Script& script, const Op& download, const Op& upload) {
  const uint64_t down = script.model.transfers[HostCopyOf(script, download)->detail].bytes;
  const uint64_t up = script.model.transfers[HostCopyOf(script, upload)->detail].bytes;
  const uint32_t from = script.SiteOf(download.stack).line();
  const uint32_t to = script.SiteOf(upload.stack).line();
  const bool is_nearby = from != 0 && script.FunctionOf(from) == script.FunctionOf(to) &&
                         script.LineOf(to).second - script.LineOf(from).second <= kLinesToTransfer;
  constexpr uint64_t kLeastBytes = 256;
  return down >= kLeastBytes && up >= kLeastBytes &&
         (is_nearby || (up == down && up > kLargeBytes));
}

}  // namespace

const Item* HostCopyOf(const Script& script, const Op& op) {
  if (op.end_job != op.first_job + 1) return nullptr;
  const Item& item = script.jobs()[op.first_job].item;
  return item.is_host_copy() && !item.is_of_graph ? &item : nullptr;
}

TransferLines FindTransferLines(const Script& script) {
  TransferLines lines;
  const std::vector<Op>& ops = script.ops();
  const auto key_of = [&](uint32_t i) {
    const PythonSite& site = script.SiteOf(ops[i].stack);
    const Item* copy = HostCopyOf(script, ops[i]);
    if (copy == nullptr && i > 0 && !ops[i].has_jobs()) copy = HostCopyOf(script, ops[i - 1]);
    const bool is_large =
        copy != nullptr && script.model.transfers[copy->detail].bytes > kLargeBytes;
    // The user can do only one thing about all the waits of a library.
    if (site.line() != 0) {
      return std::pair(script.LineOf(site.own),
                       script.LineOf(is_large || site.own == 0 ? site.library : 0));
    }
    // Without a line, like copies stand together, with the waits that follow them.
    if (copy == nullptr) return std::pair(LineKey{}, LineKey{0, ops[i].has_jobs() ? 1 : 2});
    return std::pair(LineKey{0, static_cast<uint32_t>(copy->activity)}, LineKey{0, is_large});
  };
  uint32_t download = kNoEvent;    // Since which no kernel was launched.
  TransferLine* upload = nullptr;  // Likewise.
  for (uint32_t i = 0; i < ops.size(); ++i) {
    const Op& op = ops[i];
    if (script.IsClaimed(i)) continue;
    TransferLine& line = lines.try_emplace(key_of(i), TransferLine{Culprit(script)}).first->second;
    const Item* copy = HostCopyOf(script, op);
    if (copy == nullptr && op.role != Role::kSync) {
      line.launches.push_back(i);
      download = kNoEvent;
      upload = nullptr;
      continue;
    }
    const bool ends_copy = copy == nullptr && !line.transfers.empty() &&
                           line.transfers.back() == i - 1 && ops[i - 1].waits();
    line.waits += op.waits() && !ends_copy ? 1 : 0;
    line.transfers.push_back(i);
    line.culprit.Add(op.stack, op.call_ns + op.gpu_ns + 1);
    if (copy == nullptr) continue;
    const Transfer& transfer = script.model.transfers[copy->detail];
    HostCopies& copies = copy->activity == Activity::kUpload ? line.up : line.down;
    ++copies.count;
    copies.bytes += static_cast<double>(transfer.bytes);
    copies.time_ns += copy->time.duration_ns();
    if (transfer.source == MemoryKind::kPageable || transfer.destination == MemoryKind::kPageable) {
      copies.pageable_bytes += static_cast<double>(transfer.bytes);
    }
    if (upload != nullptr && upload != &line && copy->activity == Activity::kUpload) {
      line.neighbours.insert(upload);
      upload->neighbours.insert(&line);
    }
    upload = copy->activity == Activity::kUpload ? &line : nullptr;
    if (copy->activity == Activity::kDownload) {
      download = i;
    } else if (download != kNoEvent && Returns(script, ops[download], op)) {
      TransferLine& from = lines.at(key_of(download));
      ++from.returns;
      from.returns_at = &line;
      for (uint32_t j = std::exchange(download, kNoEvent) + 1; j <= i; ++j)
        from.between.push_back(j);
    }
  }
  return lines;
}

}  // namespace klt::viewer::diagnosis
