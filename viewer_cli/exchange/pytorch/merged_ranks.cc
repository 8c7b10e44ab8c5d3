#include "viewer_cli/exchange/pytorch/merged_ranks.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/base/text.h"
#include "proto/import_notices.h"
#include "viewer_cli/trace/call_name.h"

namespace klt::viewer {
namespace {

constexpr std::string_view kDigits = "0123456789";

std::vector<uint32_t> NumbersIn(std::string_view text) {
  std::vector<uint32_t> numbers;
  for (size_t at = 0; (at = text.find_first_of(kDigits, at)) != text.npos;) {
    const std::string_view digits = text.substr(at, text.find_first_not_of(kDigits, at) - at);
    numbers.push_back(static_cast<uint32_t>(ParseCount(digits).value_or(0)));
    at += digits.size();
  }
  return numbers;
}

// "[TP01-PP00]" or "rank 1", wherever it stands in the pid; empty if there is none.
std::string LabelOf(const std::string& pid) {
  const size_t opening = pid.find('[');
  if (const size_t closing = pid.find(']', opening); closing != pid.npos) {
    return pid.substr(opening, closing + 1 - opening);
  }
  const size_t word = absl::AsciiStrToLower(pid).find("rank");
  const size_t digit = pid.find_first_of(kDigits, word);
  return digit == pid.npos ? "" : pid.substr(word, pid.find_first_not_of(kDigits, digit) - word);
}

uint64_t CorrelationOf(const SyncEvent& sync) { return sync.correlation; }
uint64_t CorrelationOf(const auto& event) { return event.work.correlation; }

}  // namespace

uint32_t LastNumberIn(std::string_view text) {
  const std::vector<uint32_t> numbers = NumbersIn(text);
  return numbers.empty() ? 0 : numbers.back();
}

void MergedRanks::Note(const std::string& pid, const ImportedProcess& all) {
  const auto [number, is_new] = row_numbers_.try_emplace(pid, rows_.size());
  if (is_new) rows_.push_back({pid});
  const Origin origin{number->second, position_++};
  origins_.kernels.resize(all.kernels.size(), origin);
  origins_.transfers.resize(all.transfers.size(), origin);
  origins_.syncs.resize(all.syncs.size(), origin);
  origins_.calls.resize(all.calls.size(), origin);
  origins_.ranges.resize(all.ranges.size(), origin);
}

// An event that lost its times may have lost its pid too, and a GPU's row may be annotated.
void MergedRanks::FindHosts(const ImportedProcess& all) {
  for (size_t i = 0; i < all.calls.size(); ++i) {
    rows_[origins_.calls[i].row].has_calls |= all.calls[i].time != kNoTime;
  }
  for (size_t i = 0; i < all.ranges.size(); ++i) {
    rows_[origins_.ranges[i].row].has_ranges |= all.ranges[i].time != kNoTime;
  }
  for (const auto* work : {&origins_.kernels, &origins_.transfers}) {
    for (const Origin origin : *work) rows_[origin.row].has_ranges &= rows_[origin.row].has_calls;
  }
}

// Gives an owner to each row but those of GPUs without a label.
std::vector<RankOfFile> MergedRanks::FindRanks() {
  // One process's calls and ranges may have come under different pids.
  const bool has_several_hosts = std::ranges::count(rows_, true, &Row::has_calls) > 1 ||
                                 std::ranges::count(rows_, true, &Row::has_ranges) > 1;
  std::map<std::pair<std::vector<uint32_t>, std::string>, std::vector<Row*>> groups;
  for (Row& row : rows_) {
    const std::string label = LabelOf(row.pid);
    if (!label.empty()) {
      groups[{NumbersIn(label), label}].push_back(&row);
    } else if (row.has_calls || row.has_ranges) {
      groups[{{}, has_several_hosts ? row.pid : ""}].push_back(&row);
    }
  }
  // The first number is the rank, unless it repeats, as the tensor-parallel one does in each stage.
  std::set<uint32_t> firsts;
  const bool repeats = std::any_of(groups.begin(), groups.end(), [&](const auto& group) {
    return !group.first.first.empty() && !firsts.insert(group.first.first.front()).second;
  });
  std::vector<RankOfFile> ranks;
  int64_t labelled = 0;
  for (const auto& [key, rows] : groups) {
    RankOfFile& rank = ranks.emplace_back();
    if (!key.first.empty()) rank.rank = repeats ? labelled++ : key.first.front();
    for (Row* row : rows) {
      row->owner = ranks.size() - 1;
      if (!row->has_calls && !row->has_ranges) continue;
      rank.host_pids.push_back(row->pid);
      std::string pid = row->pid;
      const std::string label = LabelOf(pid);
      rank.process.info.pid = LastNumberIn(pid.erase(pid.find(label), label.size()));
    }
  }
  if (ranks.empty()) ranks.emplace_back();
  return ranks;
}

// Of `calls`, which is not empty, the row of the one that stands nearest in the file.
uint32_t MergedRanks::NearestRow(const std::vector<Origin>& calls, Origin work) {
  const auto after = std::ranges::lower_bound(calls, work.position, {}, &Origin::position);
  const bool is_before = after == calls.end() ||
                         (after != calls.begin() &&
                          work.position - after[-1].position <= after->position - work.position);
  return (is_before ? after[-1] : *after).row;
}

// A GPU goes to the process that has the most of its kernels' launch calls. Ranks may use the same
// correlation ids, so the order of the file breaks a tie. Returns false if that was close.
bool MergedRanks::AssignGpus(const ImportedProcess& all, const CallsByCorrelation& calls) {
  using Votes = std::pair<uint64_t, uint64_t>;
  std::map<uint32_t, std::map<uint32_t, Votes>> votes;  // By the rows of the GPU and of the calls.
  for (size_t i = 0; i < all.kernels.size(); ++i) {
    const Origin kernel = origins_.kernels[i];
    const auto found = calls.find(all.kernels[i].work.correlation);
    if (rows_[kernel.row].owner || found == calls.end()) continue;
    for (const Origin call : found->second)
      votes[kernel.row][call.row].first += call.launches ? 1 : 0;
    ++votes[kernel.row][NearestRow(found->second, kernel)].second;
  }
  bool is_sure = true;
  for (const auto& [gpu, hosts] : votes) {
    const auto best =
        std::ranges::max_element(hosts, {}, [](const auto& host) { return host.second; });
    rows_[gpu].owner = rows_[best->first].owner;
    is_sure = is_sure && std::ranges::count_if(hosts, [&](const auto& host) {
                           return 10 * host.second.first >= 9 * best->second.first;
                         }) == 1;
  }
  return is_sure;
}

void MergedRanks::Deal(const ImportedProcess& all, std::vector<RankOfFile>& ranks) {
  const auto process_of = [&](uint32_t row) -> ImportedProcess& {
    return ranks[rows_[row].owner.value_or(0)].process;
  };
  CallsByCorrelation calls;
  for (size_t i = 0; i < all.calls.size(); ++i) {
    Origin& origin = origins_.calls[i];
    origin.launches = IsLaunchCall(all.calls[i].name);
    if (rows_[origin.row].has_calls) calls[all.calls[i].correlation].push_back(origin);
  }
  // With fewer GPUs than processes, some share a pid, and each piece of work goes by its own call.
  std::set<uint32_t> gpus;
  for (const Origin kernel : origins_.kernels) gpus.insert(kernel.row);
  bool is_sure = gpus.size() < ranks.size() || AssignGpus(all, calls);
  for (size_t i = 0; i < all.calls.size(); ++i) {
    process_of(origins_.calls[i].row).calls.push_back(all.calls[i]);
  }
  for (size_t i = 0; i < all.ranges.size(); ++i) {
    process_of(origins_.ranges[i].row).ranges.push_back(all.ranges[i]);
  }
  const auto host_row = [&](Origin work, uint64_t correlation) {
    if (rows_[work.row].owner) return work.row;
    const auto found = calls.find(correlation);
    is_sure = is_sure && found != calls.end() && found->second.size() == 1;
    if (calls.empty()) return work.row;
    return NearestRow(found != calls.end() ? found->second : origins_.calls, work);
  };
  const auto deal = [&](auto member, const std::vector<Origin>& origins) {
    for (size_t i = 0; i < origins.size(); ++i) {
      const auto& event = (all.*member)[i];
      (process_of(host_row(origins[i], CorrelationOf(event))).*member).push_back(event);
    }
  };
  deal(&ImportedProcess::kernels, origins_.kernels);
  deal(&ImportedProcess::transfers, origins_.transfers);
  deal(&ImportedProcess::syncs, origins_.syncs);
  if (is_sure) return;
  ranks.front().process.notices.push_back(
      {notice::kRanksByOrder,
       "the imported file has several processes, and only its order tells which of them some GPU "
       "work belongs to. To be sure, import each rank's own file."});
}

std::vector<RankOfFile> MergedRanks::Split(ImportedProcess all) {
  FindHosts(all);
  std::vector<RankOfFile> ranks = FindRanks();
  if (ranks.size() > 1) {
    Deal(all, ranks);
  } else {
    all.info = ranks.front().process.info;
    ranks.front().process = std::move(all);
  }
  return ranks;
}

}  // namespace klt::viewer
