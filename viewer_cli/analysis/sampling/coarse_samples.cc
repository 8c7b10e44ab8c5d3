#include "viewer_cli/analysis/sampling/coarse_samples.h"

#include <algorithm>

#include "viewer_cli/analysis/sampling/pieces.h"

namespace klt::viewer::sampling {

CoarseSamples Coarsen(const Trace& trace, const SampleSeries& series, Interval time, size_t most) {
  CoarseSamples coarse{.metrics = trace.metric_lists[series.metric_list]};
  std::vector<double> scales;
  for (MetricInfo& metric : coarse.metrics) {
    scales.push_back(IsAmount(metric.name) ? 1e9 : 1);
    if (IsAmount(metric.name)) metric = {metric.name + ".per_second", metric.unit + "/s"};
  }
  const std::vector<Interval>& times = series.times;
  const auto place = [&](const auto& is_before) -> size_t {
    return std::partition_point(times.begin(), times.end(), is_before) - times.begin();
  };
  const size_t begin = place([&](Interval each) { return each.end_ns <= time.start_ns; });
  const size_t last = place([&](Interval each) { return each.start_ns < time.end_ns; });
  const size_t joined = last > begin ? (last - begin + most - 1) / most : 1;
  coarse.step_ns = series.interval_ns * static_cast<int64_t>(std::min<size_t>(joined, 1 << 20));
  // A long idle stretch would smear the work beside it over all of its time.
  const auto is_long = [&](size_t i) { return times[i].duration_ns() > 2 * coarse.step_ns; };
  const Amounts amounts(trace, series);
  for (size_t first = begin, end = first + 1; first < last; first = end++) {
    while (end < last && end - first < joined && !is_long(first) && !is_long(end) &&
           times[end].start_ns == times[end - 1].end_ns) {
      ++end;
    }
    coarse.times.push_back({times[first].start_ns, times[end - 1].end_ns});
    for (size_t metric = 0; metric < amounts.width(); ++metric) {
      double sum = 0;
      for (size_t i = first; i < end; ++i) sum += amounts.At(i, metric);
      coarse.values.push_back(static_cast<float>(
          scales[metric] * sum / static_cast<double>(coarse.times.back().duration_ns())));
    }
  }
  return coarse;
}

}  // namespace klt::viewer::sampling
