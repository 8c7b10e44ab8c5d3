#include "viewer_cli/model/profiler_time.h"

#include <algorithm>

namespace klt::viewer {

IntervalSet::IntervalSet(std::vector<Interval> intervals) {
  std::sort(intervals.begin(), intervals.end(),
            [](Interval a, Interval b) { return a.start_ns < b.start_ns; });
  for (const Interval next : intervals) {
    if (intervals_.empty() || intervals_.back().end_ns < next.start_ns) intervals_.push_back(next);
    intervals_.back().end_ns = std::max(intervals_.back().end_ns, next.end_ns);
    given_ends_.push_back(next.end_ns);
  }
  std::sort(given_ends_.begin(), given_ends_.end());
  for (const Interval each : intervals_) {
    lengths_before_.push_back(lengths_before_.back() + each.duration_ns());
  }
}

int64_t IntervalSet::LengthBefore(int64_t time_ns) const {
  const auto next = std::partition_point(intervals_.begin(), intervals_.end(),
                                         [&](Interval each) { return each.end_ns <= time_ns; });
  const int64_t begun = next != intervals_.end() ? time_ns - next->start_ns : 0;
  return lengths_before_[next - intervals_.begin()] + std::max<int64_t>(begun, 0);
}

int64_t IntervalSet::LengthEndingIn(Interval time) const {
  const auto later = std::upper_bound(given_ends_.begin(), given_ends_.end(), time.end_ns);
  if (later == given_ends_.begin()) return 0;
  return std::max<int64_t>(LengthBefore(*std::prev(later)) - LengthBefore(time.start_ns), 0);
}

ProfilerTime::ProfilerTime(const Trace& trace) : trace_(trace) {
  std::vector<std::vector<Interval>> pauses(trace.processes.size());
  std::vector<std::vector<Interval>> call_delays(trace.processes.size());
  for (const Span& span : trace.spans) {
    const uint32_t process = trace.threads[span.thread].process;
    if (span.kind == SpanKind::kKernelReplay || span.kind == SpanKind::kProfilerSetup ||
        span.kind == SpanKind::kCounterPasses) {
      pauses[process].push_back(
          {span.time.start_ns, std::max(span.time.start_ns, span.time.end_ns - span.kernel_ns)});
    } else if (span.kind != SpanKind::kWaitBeforeReplay) {
      continue;
    }
    call_delays[process].push_back(span.time);
  }
  for (auto& intervals : pauses) pauses_.emplace_back(std::move(intervals));
  for (auto& intervals : call_delays) call_delays_.emplace_back(std::move(intervals));
}

int64_t ProfilerTime::In(const Call& call) const {
  return call_delays_[trace_.threads[call.thread].process].LengthEndingIn(call.time);
}

int64_t ProfilerTime::In(const Range& range) const {
  return pauses_[trace_.threads[range.thread].process].LengthEndingIn(range.time);
}

}  // namespace klt::viewer
