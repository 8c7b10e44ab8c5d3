#include "viewer_cli/trace/windows.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <span>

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
  std::erase_if(trace.calls, [&](const Call& call) {
    const CallKey key = trace.KeyOf(call);
    if (!IsOutside(trace.processes[key.first], {call.time.start_ns, call.time.start_ns})) {
      return false;
    }
    dropped.insert(key);
    return true;
  });
  std::erase_if(trace.slices, [&](const Slice& slice) {
    const CallKey key = trace.KeyOf(slice);
    return key.second != 0 ? dropped.contains(key)
                           : IsOutside(trace.processes[key.first], slice.time);
  });
  if (dropped.empty()) return;
  std::erase_if(trace.work,
                [&](const GpuWork& item) { return dropped.contains(trace.KeyOf(item)); });
  std::erase_if(trace.syncs, [&](const Sync& sync) {
    return dropped.contains({sync.process, sync.correlation});
  });
}

void TrimRanges(Trace& trace) {
  const auto process_of = [&](const Range& range) -> const Process& {
    return trace.processes[trace.threads[range.thread].process];
  };
  std::erase_if(trace.ranges,
                [&](const Range& range) { return IsOutside(process_of(range), range.time); });
  for (Range& range : trace.ranges) {
    if (!process_of(range).info.has_windows) continue;
    const std::span<const Interval> windows = WindowsTouching(process_of(range), range.time);
    const Interval inside{std::max(range.time.start_ns, windows.front().start_ns),
                          std::min(range.time.end_ns, windows.back().end_ns)};
    range.is_cut = range.is_cut || inside != range.time || windows.size() > 1;
    range.time = inside;
  }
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
