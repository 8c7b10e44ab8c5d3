#include "viewer_cli/trace/sample_loader.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "proto/trace.pb.h"
#include "viewer_cli/io/limits.h"

namespace klt::viewer {
namespace {

bool HaveSameNames(const std::vector<MetricInfo>& a, const std::vector<MetricInfo>& b) {
  return &a == &b || std::equal(a.begin(), a.end(), b.begin(), b.end(),
                                [](const auto& x, const auto& y) { return x.name == y.name; });
}

bool HasPlausibleTimes(const pb::Samples& samples) {
  auto end_ns = static_cast<uint64_t>(samples.start_ns());
  for (const uint64_t duration_ns : samples.duration_ns()) {
    if (end_ns > kLatestNs || duration_ns > kLatestNs - end_ns) return false;
    end_ns += duration_ns;
  }
  return true;
}

// CUPTI sets the samples' clock anew every 4 seconds, by up to some hundreds of nanoseconds either
// way. That is neither a hole nor a clash.
bool IsSeam(const SampleSeries& series, Interval before, Interval after) {
  return std::abs(after.start_ns - before.end_ns) <
         std::min(series.interval_ns, after.duration_ns()) / 4;
}

void CloseSeams(SampleSeries& series) {
  std::vector<Interval>& times = series.times;
  for (size_t i = 1; i < times.size(); ++i) {
    if (IsSeam(series, times[i - 1], times[i])) times[i].start_ns = times[i - 1].end_ns;
  }
}

uint64_t PutInOrder(SampleSeries& series, size_t width) {
  const std::vector<Interval>& times = series.times;
  const auto clashes = [&](Interval a, Interval b) {
    return b.start_ns < a.end_ns && !IsSeam(series, a, b);
  };
  if (std::adjacent_find(times.begin(), times.end(), clashes) == times.end()) return 0;
  std::vector<size_t> order(times.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return times[a].start_ns < times[b].start_ns; });
  SampleSeries sorted{series.process, series.device, series.metric_list, series.interval_ns};
  for (const size_t i : order) {
    if (!sorted.times.empty() && clashes(sorted.times.back(), times[i])) continue;
    sorted.times.push_back(times[i]);
    const float* values = &series.values[i * width];
    sorted.values.insert(sorted.values.end(), values, values + width);
  }
  series = std::move(sorted);
  return order.size() - series.times.size();
}

}  // namespace

SampleSeries& SampleLoader::SeriesOf(uint32_t process, const pb::DeviceSamples& block,
                                     uint32_t metric_list) {
  const auto [entry, is_new] = series_.try_emplace({process, block.device()}, series_.size());
  if (is_new) {
    const auto interval_ns = std::clamp<uint64_t>(block.interval_ns(), 1, kLatestNs >> 24);
    trace_.samples.push_back(
        {process, block.device(), metric_list, static_cast<int64_t>(interval_ns)});
  }
  return trace_.samples[entry->second];
}

bool SampleLoader::Add(uint32_t process, const pb::DeviceSamples& block) {
  const Recording& recording = outline_.recording(process);
  const pb::Samples& samples = block.samples();
  const auto list = recording.metric_lists.find(samples.metric_list_id());
  if (list == recording.metric_lists.end()) return false;
  const std::vector<MetricInfo>& metrics = trace_.metric_lists[list->second];
  const size_t width = metrics.size();
  if (width == 0 || width > kMaxSampledMetrics || !HasPlausibleTimes(samples) ||
      width * samples.duration_ns_size() != static_cast<size_t>(samples.value_size())) {
    return false;
  }
  if (samples.duration_ns().empty()) return true;
  SampleSeries& series = SeriesOf(process, block, list->second);
  if (!HaveSameNames(metrics, trace_.metric_lists[series.metric_list])) return false;
  int64_t start_ns = samples.start_ns() + recording.shift_ns;
  const float* values = samples.value().data();
  for (const uint64_t duration_ns : samples.duration_ns()) {
    if (duration_ns > 0) {
      series.times.push_back({start_ns, start_ns + static_cast<int64_t>(duration_ns)});
      series.values.insert(series.values.end(), values, values + width);
      start_ns = series.times.back().end_ns;
    }
    values += width;
  }
  return true;
}

uint64_t SampleLoader::Finish() {
  uint64_t dropped = 0;
  for (SampleSeries& series : trace_.samples) {
    dropped += PutInOrder(series, trace_.metric_lists[series.metric_list].size());
    CloseSeams(series);
  }
  std::erase_if(trace_.samples, [](const SampleSeries& series) { return series.times.empty(); });
  return dropped;
}

}  // namespace klt::viewer
