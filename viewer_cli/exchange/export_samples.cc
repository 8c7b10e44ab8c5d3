#include "viewer_cli/exchange/export_samples.h"

#include "viewer_cli/io/limits.h"

namespace klt::viewer {

void ForEachSampleRun(const Trace& trace, const ExportAxis& axis, const SampleSeries& series,
                      const std::function<void(const Samples&)>& visit) {
  Samples run{.metrics = trace.metric_lists[series.metric_list]};
  const size_t width = run.metrics.size();
  const auto flush = [&] {
    if (!run.durations_ns.empty()) visit(run);
    run.durations_ns.clear();
    run.values.clear();
  };
  int64_t end_ns = 0;
  for (size_t i = 0; i < series.times.size(); ++i) {
    const Interval time = axis.Time(series.process, series.times[i]);
    if (time.duration_ns() == 0) continue;  // It lay in the profiler's time.
    if (time.start_ns != end_ns || run.durations_ns.size() == kSamplesPerRun) flush();
    if (run.durations_ns.empty()) run.start_ns = time.start_ns;
    run.durations_ns.push_back(time.duration_ns());
    const float* values = &series.values[i * width];
    run.values.insert(run.values.end(), values, values + width);
    end_ns = time.end_ns;
  }
  flush();
}

}  // namespace klt::viewer
