#include "viewer_cli/analysis/diagnosis/rules.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_format.h>

#include "viewer_cli/analysis/metrics/device_attributes.h"
#include "viewer_cli/model/transfer_size.h"

namespace klt::viewer::diagnosis {
namespace {

constexpr uint64_t kFullRateBytes = 4 << 20;

// What pinned copies reach over the PCIe generation that such a GPU has: 5, 4 or 3.
double UsualPinnedRate(const Process& process, uint32_t device) {
  const auto found = process.devices.find(device);
  const int64_t major = found == process.devices.end()
                            ? 0
                            : AttributeOf(found->second, Attribute::kComputeMajor).value_or(0);
  return major >= 9 ? 48 : major == 8 ? 23 : 12;
}

}  // namespace

Case::Case(const Model& trace, const HostCalls& calls, const Lane& lane)
    : trace(trace),
      calls(calls),
      lane(lane),
      taken_ns_(lane.gaps.count()),
      pinned_bytes_per_ns_(PinnedRateOf(trace, lane)) {}

void Case::Blame(uint32_t call, Interval time, int64_t weight, uint32_t kernel_name) {
  std::pair<uint32_t, uint32_t> stacks;
  if (call != kNoEvent && (trace.stacks.size() > 1 || trace.python_frames.size() > 1)) {
    stacks = {trace.calls[call].stack, trace.calls[call].python_stack};
  }
  const bool has_stack = stacks.first != 0 || stacks.second != 0;
  Site& site =
      blamed_.try_emplace(stacks, Site{has_stack ? call : kNoEvent, kernel_name}).first->second;
  site.weight += weight;
  if (weight < site.example_weight) return;
  site.example = time;
  site.example_weight = weight;
}

void Case::Blame(const Item& item, int64_t weight) {
  Blame(item.call, item.time, weight, item.is_kernel() ? trace.kernels[item.detail].name : 0);
}

void Case::Blame(const Gap& gap, int64_t weight) {
  if (trace.stacks.size() == 1 || !lane.EndsInItem(gap)) return Blame(kNoEvent, gap.time, weight);
  const Item item = lane.items[gap.next];
  Blame(item.call, gap.time, weight, item.is_kernel() ? trace.kernels[item.detail].name : 0);
}

std::optional<Site> Case::TakeBlamed() {
  const auto merit = [](const Site& site) { return std::pair(site.call != kNoEvent, site.weight); };
  std::optional<Site> worst;
  for (const auto& [stack, site] : std::exchange(blamed_, {})) {
    if (!worst || merit(site) > merit(*worst)) worst = site;
  }
  return worst;
}

bool Case::IsPageable(const Item& item) const {
  return item.is_host_copy() && (TransferOf(item).source == MemoryKind::kPageable ||
                                 TransferOf(item).destination == MemoryKind::kPageable);
}

int64_t Case::PinnedTime(const Item& item) const {
  const auto duration_ns = static_cast<double>(item.time.duration_ns());
  const double pinned_ns = static_cast<double>(TransferOf(item).bytes) / pinned_bytes_per_ns_;
  const bool would_gain = IsPageable(item) && HasSize(TransferOf(item));
  return static_cast<int64_t>(would_gain ? std::min(duration_ns, pinned_ns) : duration_ns);
}

// The lane's own large pinned copies tell best.
double PinnedRateOf(const Trace& trace, const Lane& lane) {
  double bytes = 0;
  double time_ns = 0;
  for (const Item& item : lane.copies) {
    if (!item.is_host_copy() || trace.transfers[item.detail].bytes < kFullRateBytes) continue;
    const Transfer& copy = trace.transfers[item.detail];
    if (copy.source != MemoryKind::kPinned && copy.destination != MemoryKind::kPinned) continue;
    bytes += static_cast<double>(copy.bytes);
    time_ns += static_cast<double>(item.time.duration_ns());
  }
  return time_ns > 0 ? bytes / time_ns
                     : UsualPinnedRate(trace.processes[lane.process], lane.device);
}

std::string WithoutNumbers(const std::string& name) {
  std::string folded;
  for (const char letter : name) {
    if (!absl::ascii_isdigit(letter)) {
      folded += letter;
    } else if (!folded.ends_with('#')) {
      folded += '#';
    }
  }
  return folded;
}

std::string ShareText(int64_t part, int64_t whole) {
  return absl::StrFormat("%.0f%%", 100.0 * static_cast<double>(part) /
                                       static_cast<double>(std::max<int64_t>(whole, 1)));
}

}  // namespace klt::viewer::diagnosis
