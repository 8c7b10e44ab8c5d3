#include "viewer_cli/model/range_nesting.h"

#include <algorithm>
#include <set>

#include "viewer_cli/trace/operator_name.h"

namespace klt::viewer {
namespace {

// A thread leads only if it launches this many times what the next one with ranges does.
constexpr uint64_t kClearLead = 4;

bool IsMain(const Trace& trace, uint32_t thread) {
  return trace.threads[thread].id == trace.PidOf(trace.threads[thread]);
}

std::vector<uint64_t> LaunchesByThread(const Model& trace) {
  const CallLinks& links = trace.links();
  std::vector<uint64_t> launches(trace.threads.size());
  for (const GpuWork& item : trace.work.WithAllSelected()) {
    const uint32_t call = links.CallOf(item.id);
    if (item.is_kernel && call != kNoEvent) ++launches[trace.calls[call].thread];
  }
  return launches;
}

// `launches` is filled when it is first needed.
std::optional<uint32_t> LeaderAmong(std::vector<uint32_t> threads, const Model& trace,
                                    std::vector<uint64_t>& launches) {
  if (threads.size() < 2) return threads.empty() ? std::nullopt : std::optional(threads[0]);
  if (launches.empty()) launches = LaunchesByThread(trace);
  std::sort(threads.begin(), threads.end(), [&](uint32_t a, uint32_t b) {
    return std::pair(launches[a], IsMain(trace, a)) > std::pair(launches[b], IsMain(trace, b));
  });
  const uint32_t first = threads[0];
  const bool is_clear = launches[first] == 0 ? IsMain(trace, first)
                                             : launches[first] >= kClearLead * launches[threads[1]];
  return is_clear ? std::optional(first) : std::nullopt;
}

}  // namespace

std::vector<bool> OverlappingRanges(const Trace& trace) {
  std::vector<bool> overlaps(trace.ranges.id_limit());
  // All instances of a start/end range go together, so that it has one row.
  std::set<std::pair<uint32_t, uint32_t>> overlapping_names;
  const auto set_aside = [&](size_t i) {
    const Range& range = trace.ranges[i];
    overlaps[i] = true;
    if (range.style == RangeStyle::kStartEnd) overlapping_names.emplace(range.domain, range.name);
  };
  std::vector<std::vector<std::pair<int64_t, size_t>>> stacks(trace.threads.size());  // Ends, ids.
  for (const Range& range : trace.ranges.WithAllSelected()) {
    auto& stack = stacks[range.thread];
    for (; !stack.empty() && stack.back().first < range.time.end_ns; stack.pop_back()) {
      const auto [earlier_end_ns, earlier] = stack.back();
      if (earlier_end_ns <= range.time.start_ns) continue;
      const bool earlier_yields = trace.ranges[earlier].style == RangeStyle::kStartEnd;
      if (!earlier_yields || range.style == RangeStyle::kStartEnd) set_aside(range.id);
      if (!earlier_yields) break;
      set_aside(earlier);
    }
    if (!overlaps[range.id]) stack.emplace_back(range.time.end_ns, range.id);
  }
  if (overlapping_names.empty()) return overlaps;
  for (size_t i = 0; i < trace.ranges.id_limit(); ++i) {
    const Range& range = trace.ranges[i];
    if (range.style == RangeStyle::kStartEnd) {
      overlaps[i] = overlapping_names.contains({range.domain, range.name});
    }
  }
  return overlaps;
}

std::vector<ThreadRole> ThreadRoles(const Model& trace) {
  std::vector<ThreadRole> roles(trace.threads.size());
  if (roles.size() < 2) return roles;
  std::vector<std::optional<int64_t>> last_range_ends(trace.threads.size());
  for (const Range& range : trace.ranges.WithAllSelected()) {
    std::optional<int64_t>& end_ns = last_range_ends[range.thread];
    if (range.style == RangeStyle::kMark || (end_ns && range.time.end_ns <= *end_ns)) continue;
    end_ns = range.time.end_ns;
    // A model on the CPU runs its backward pass on the thread that asked for it.
    if (!IsMain(trace, range.thread) &&
        IsBackwardNode(trace.texts[range.domain], trace.texts[range.name])) {
      roles[range.thread].is_backward = true;
    }
  }
  std::vector<std::vector<uint32_t>> candidates(trace.processes.size());
  std::vector<std::vector<uint32_t>> followers(trace.processes.size());
  for (uint32_t i = 0; i < trace.threads.size(); ++i) {
    const Thread& thread = trace.threads[i];
    if (thread.name.starts_with("pt_autograd")) roles[i].is_backward = true;
    const bool may_lead = last_range_ends[i] && !roles[i].is_backward;
    (may_lead ? candidates : followers)[thread.process].push_back(i);
  }
  std::vector<uint64_t> launches;
  for (size_t process = 0; process < trace.processes.size(); ++process) {
    if (followers[process].empty()) continue;
    const std::optional<uint32_t> leader = LeaderAmong(candidates[process], trace, launches);
    for (const uint32_t thread : followers[process]) roles[thread].leader = leader;
  }
  return roles;
}

}  // namespace klt::viewer
