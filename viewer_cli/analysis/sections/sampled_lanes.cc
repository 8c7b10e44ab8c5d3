#include "viewer_cli/analysis/sections/sampled_lanes.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace klt::viewer {
namespace {

// The first and the last sample cover the kernel only in part.
constexpr size_t kFewestSamples = 4;

// By the start of a metric's name, since chips spell them differently. The first that fits holds.
constexpr auto kLabels = std::to_array<std::pair<std::string_view, const char*>>({
    {"sm__cycles_active", "SMs active"},
    {"sm__inst_executed", "Instructions"},
    {"sm__pipe_tensor", "Tensor pipe"},
    {"l1tex__data_pipe", "L1 data path"},
    {"lts__t_sectors", "L2 lookups"},
    {"dram__read", "DRAM reads"},
    {"dram__write", "DRAM writes"},
    {"dram__bytes_read", "DRAM reads"},
    {"dram__bytes_op_read", "DRAM reads"},
    {"dram__bytes_write", "DRAM writes"},
    {"dram__bytes_op_write", "DRAM writes"},
    {"dram__throughput", "DRAM"},
    {"sm__warps_active", "Warps"},
    {"nvlrx__bytes_data_user", "NVLink data in"},
    {"nvltx__bytes_data_user", "NVLink data out"},
    {"nvlrx__bytes", "NVLink in"},
    {"nvltx__bytes", "NVLink out"},
});

bool IsOfLink(const std::string& metric) { return metric.starts_with("nvl"); }

SampledLane LaneOf(const Samples& samples, size_t column) {
  const MetricInfo& metric = samples.metrics[column];
  SampledLane lane{LaneLabel(metric.name), metric.name, metric.unit};
  for (size_t i = column; i < samples.values.size(); i += samples.metrics.size()) {
    lane.values.push_back(samples.values[i]);
  }
  return lane;
}

}  // namespace

std::string LaneLabel(const std::string& metric) {
  const auto* const known = std::find_if(kLabels.begin(), kLabels.end(), [&](const auto& label) {
    return metric.starts_with(label.first);
  });
  return known != kLabels.end() ? known->second : metric.substr(0, metric.find('.'));
}

bool DeservesLane(const std::vector<MetricInfo>& metrics, size_t index) {
  const auto is_its_share = [&](const MetricInfo& other) {
    const std::string& name = metrics[index].name;
    return other.unit == "%" && other.name.starts_with(name.substr(0, name.find('.') + 1));
  };
  return metrics[index].unit == "%" || std::none_of(metrics.begin(), metrics.end(), is_its_share);
}

double SampledLanes::duration_ns() const {
  return std::accumulate(durations_ns.begin(), durations_ns.end(), 0.0);
}

SampledLanes LanesOf(const Counters& launch) {
  const Samples& samples = launch.samples;
  SampledLanes lanes{samples.start_ns, samples.durations_ns};
  if (samples.durations_ns.size() < kFewestSamples) return lanes;
  for (size_t i = 0; i < samples.metrics.size(); ++i) {
    if (launch.method == CounterMethod::kSampled && !DeservesLane(samples.metrics, i)) continue;
    SampledLane lane = LaneOf(samples, i);
    if (!IsOfLink(lane.metric) || PeakOf(lane).is_positive())
      lanes.lanes.push_back(std::move(lane));
  }
  return lanes;
}

std::vector<double> Resampled(const SampledLanes& samples, const SampledLane& lane, size_t count) {
  std::vector<double> sums(count);
  std::vector<double> weights(count);
  const double stretches_per_ns = static_cast<double>(count) / std::max(samples.duration_ns(), 1.0);
  double end = 0;
  for (size_t i = 0; i < lane.values.size(); ++i) {
    const double start = end;
    end += static_cast<double>(samples.durations_ns[i]) * stretches_per_ns;
    if (!std::isfinite(lane.values[i])) continue;
    for (auto stretch = static_cast<size_t>(start); stretch < count && stretch < end; ++stretch) {
      const double overlap = std::min(end, stretch + 1.0) - std::max(start, stretch + 0.0);
      sums[stretch] += lane.values[i] * overlap;
      weights[stretch] += overlap;
    }
  }
  for (size_t i = 0; i < count; ++i) sums[i] = weights[i] > 0 ? sums[i] / weights[i] : NAN;
  return sums;
}

Amount PeakOf(const SampledLane& lane) {
  Amount peak = kUnavailable;
  for (const double value : lane.values) {
    if (std::isfinite(value) && value >= peak.value) peak = {value};
  }
  return peak;
}

std::vector<NamedAmount> LinkTrafficOf(const Counters& launch) {
  std::vector<NamedAmount> traffic;
  if (launch.method == CounterMethod::kSampled) return traffic;  // It has the sums as values.
  for (size_t i = 0; i < launch.samples.metrics.size(); ++i) {
    if (!IsOfLink(launch.samples.metrics[i].name)) continue;
    const SampledLane lane = LaneOf(launch.samples, i);
    const double sum = std::accumulate(lane.values.begin(), lane.values.end(), 0.0);
    traffic.push_back({lane.metric, lane.unit, lane.values.empty() ? kUnavailable : Amount{sum}});
  }
  return traffic;
}

}  // namespace klt::viewer
