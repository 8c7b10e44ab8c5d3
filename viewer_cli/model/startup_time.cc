#include "viewer_cli/model/startup_time.h"

#include <algorithm>

namespace klt::viewer {

StartupTime::StartupTime(const Trace& trace, const ProfilerTime& profiler) {
  std::vector<std::vector<Interval>> parts(trace.threads.size());
  for (const Span& span : trace.spans) {
    if (span.kind != SpanKind::kCudaStartup) continue;
    const std::vector<Interval>& pauses =
        profiler.PausesOf(trace.threads[span.thread].process).intervals();
    Interval rest = span.time;
    auto pause = std::partition_point(pauses.begin(), pauses.end(),
                                      [&](Interval each) { return each.end_ns <= rest.start_ns; });
    for (; pause != pauses.end() && pause->start_ns < rest.end_ns; ++pause) {
      if (rest.start_ns < pause->start_ns) {
        parts[span.thread].push_back({rest.start_ns, pause->start_ns});
      }
      rest.start_ns = pause->end_ns;
    }
    if (rest.duration_ns() > 0) parts[span.thread].push_back(rest);
  }
  for (std::vector<Interval>& intervals : parts) {
    total_ns_ += by_thread_.emplace_back(std::move(intervals)).length();
  }
}

}  // namespace klt::viewer
