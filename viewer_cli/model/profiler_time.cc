#include "viewer_cli/model/profiler_time.h"

#include <algorithm>

namespace klt::viewer {

Pauses::Pauses(const std::vector<Interval>& intervals) : IntervalSet(intervals) {
  for (const Interval each : intervals) given_ends_.push_back(each.end_ns);
  std::sort(given_ends_.begin(), given_ends_.end());
}

int64_t Pauses::Search(Interval time) const {
  const auto later = std::upper_bound(given_ends_.begin(), given_ends_.end(), time.end_ns);
  if (later == given_ends_.begin()) return 0;
  return LengthIn({time.start_ns, *std::prev(later)});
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
  for (const Thread& thread : trace.threads) delays_of_thread_.push_back(thread.process);
  for (const Span& span : trace.spans) {
    if (span.kind != SpanKind::kWaitBeforeUpload) continue;
    uint32_t& own = delays_of_thread_[span.thread];
    if (own < trace.processes.size()) {
      call_delays.push_back(call_delays[own]);
      own = static_cast<uint32_t>(call_delays.size() - 1);
    }
    call_delays[own].push_back(span.time);
  }
  for (const auto& intervals : pauses) pauses_.emplace_back(intervals);
  for (const auto& intervals : call_delays) call_delays_.emplace_back(intervals);
}

}  // namespace klt::viewer
