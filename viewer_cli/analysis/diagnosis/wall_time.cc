#include "viewer_cli/analysis/diagnosis/wall_time.h"

#include <optional>

#include "common/base/kernel_name.h"
#include "viewer_cli/trace/filter.h"

namespace klt::viewer::diagnosis {
namespace {

int64_t SubmittedAt(const Item& item) {
  return item.call != nullptr ? item.call->time.start_ns : item.time().start_ns;
}

IntervalSet Recorded(const Process& process, const Lane& lane) {
  std::vector<Interval> windows = process.windows;
  for (const Item& item : lane.items) {
    const auto later = std::partition_point(windows.begin(), windows.end(), [&](Interval each) {
      return each.start_ns <= SubmittedAt(item);
    });
    if (later == windows.begin()) continue;
    std::prev(later)->end_ns = std::max(std::prev(later)->end_ns, item.time().end_ns);
  }
  return IntervalSet(std::move(windows));
}

// Each range until its work has ended, but not while the GPU was busy with other work.
IntervalSet TimeOfRanges(const IntervalSet& ranges, const Lane& lane) {
  std::vector<Interval> extended = ranges.intervals();
  std::vector<Interval> own;
  std::vector<Interval> others;
  int64_t busy_until_ns = INT64_MIN;
  for (const Item& item : lane.items) {
    const Interval time = item.time();
    if (const Interval* range = StretchAt(ranges, SubmittedAt(item))) {
      int64_t& end_ns = extended[range - ranges.intervals().data()].end_ns;
      end_ns = std::max(end_ns, time.end_ns);
      own.push_back(time);
    } else {
      // With its launch latency.
      others.push_back(
          {std::min(time.start_ns, std::max(busy_until_ns, SubmittedAt(item))), time.end_ns});
    }
    busy_until_ns = std::max(busy_until_ns, time.end_ns);
  }
  return Difference(IntervalSet(std::move(extended)),
                    Difference(IntervalSet(std::move(others)), IntervalSet(std::move(own))));
}

// From the first launch of such a kernel to the end of the last.
IntervalSet TimeOfKernels(const std::vector<bool>& kernels, const Lane& lane) {
  std::optional<Interval> span;
  for (const Item& item : lane.items) {
    if (!item.work->is_kernel || !kernels[item.work->detail]) continue;
    if (!span) span = {std::min(SubmittedAt(item), item.time().start_ns), item.time().end_ns};
    span->end_ns = std::max(span->end_ns, item.time().end_ns);
  }
  return span ? IntervalSet({*span}) : IntervalSet();
}

}  // namespace

absl::StatusOr<Focus> FindFocus(const Trace& trace, const std::string& range,
                                const std::string& kernel) {
  Focus focus;
  if (range.empty() && kernel.empty()) return focus;
  // Filtering a copy that has only the ranges selects, and refuses, as every other command does.
  Trace kept{.texts = trace.texts,
             .processes = trace.processes,
             .threads = trace.threads,
             .kernels = trace.kernels,
             .ranges = trace.ranges};
  absl::Status status = FinishFiltering({.kernel = kernel, .range = range}, kept);
  if (!status.ok()) return status;
  if (!range.empty()) {
    std::vector<std::vector<Interval>> times(trace.processes.size());
    for (const Range& each : kept.ranges) {
      times[trace.threads[each.thread].process].push_back(each.time);
    }
    for (std::vector<Interval>& of_process : times)
      focus.ranges.emplace_back(std::move(of_process));
  }
  if (!kernel.empty()) {
    const KernelFilter filter(kernel);
    for (const Kernel& each : trace.kernels) {
      focus.kernels.push_back(filter.Matches(trace.texts[each.name]));
    }
  }
  return focus;
}

IntervalSet WallTime(const Trace& trace, const Lane& lane, const Focus& focus,
                     const ProfilerTime& profiler) {
  IntervalSet wall = Recorded(trace.processes[lane.process], lane);
  if (trace.window) {
    wall = Intersection(
        wall, IntervalSet({{std::max<int64_t>(trace.window->start_ns, 0), trace.window->end_ns}}));
  }
  if (!focus.ranges.empty()) {
    wall = Intersection(wall, TimeOfRanges(focus.ranges[lane.process], lane));
  }
  if (!focus.kernels.empty()) wall = Intersection(wall, TimeOfKernels(focus.kernels, lane));
  return Difference(wall, profiler.PausesOf(lane.process));
}

}  // namespace klt::viewer::diagnosis
