#include "viewer_cli/trace/windows.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <span>

#include "viewer_cli/trace/collective_slice.h"
#include "viewer_cli/trace/event_runs.h"

namespace klt::viewer {
namespace {

std::span<const Interval> WindowsTouching(const Process& process, Interval time) {
  const std::vector<Interval>& windows = process.windows;
  const auto first = std::partition_point(
      windows.begin(), windows.end(), [&](Interval each) { return each.end_ns < time.start_ns; });
  return {first, std::partition_point(first, windows.end(),
                                      [&](Interval each) { return each.start_ns <= time.end_ns; })};
}

bool IsOutside(const Process& process, Interval time) {
  return process.info.has_windows && WindowsTouching(process, time).empty();
}

void TrimCallsAndTheirWork(Trace& trace) {
  absl::flat_hash_set<CallKey> dropped;
  Revise(trace.calls, [&](const Call& call) {
    const CallKey key = trace.KeyOf(call);
    const bool stays =
        !IsOutside(trace.processes[key.first], {call.time.start_ns, call.time.start_ns});
    if (!stays) dropped.insert(key);
    return stays;
  });
  Revise(trace.slices, [&](const Slice& slice) {
    // The collectives of a graph are written as it is captured, which may be before any window.
    if (IsCollective(trace, slice)) return true;
    const CallKey key = trace.KeyOf(slice);
    return key.second != 0 ? !dropped.contains(key)
                           : !IsOutside(trace.processes[key.first], slice.time);
  });
  if (dropped.empty()) return;
  const auto stays = [&](const auto& event) { return !dropped.contains(trace.KeyOf(event)); };
  Revise(trace.work, stays);
  Revise(trace.syncs, stays);
}

void TrimRanges(Trace& trace) {
  Revise(trace.ranges, [&](Range& range) {
    const Process& process = trace.processes[trace.threads[range.thread].process];
    if (!process.info.has_windows) return true;
    const std::span<const Interval> windows = WindowsTouching(process, range.time);
    if (windows.empty()) return false;
    const Interval inside{std::max(range.time.start_ns, windows.front().start_ns),
                          std::min(range.time.end_ns, windows.back().end_ns)};
    range.is_cut = range.is_cut || inside != range.time || windows.size() > 1;
    range.time = inside;
    return true;
  });
}

}  // namespace

void TrimToWindows(Trace& trace) {
  if (std::none_of(trace.processes.begin(), trace.processes.end(),
                   [](const Process& process) { return process.info.has_windows; })) {
    return;
  }
  TrimCallsAndTheirWork(trace);
  TrimRanges(trace);
  std::erase_if(trace.spans, [&](const Span& span) {
    return IsOutside(trace.processes[trace.threads[span.thread].process], span.time);
  });
}

}  // namespace klt::viewer
