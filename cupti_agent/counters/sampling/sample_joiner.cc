#include "cupti_agent/counters/sampling/sample_joiner.h"

namespace klt::agent {
namespace {

// Of the peak. Caches and DRAM are never quite still.
constexpr double kIdlePercent = 0.05;
constexpr int64_t kLongestIdleSampleNs = 20'000'000;
// The first idle sample stays apart, since a kernel's end may be timed into it.
constexpr int kIdleSamplesApart = 2;

}  // namespace

bool SampleJoiner::IsIdle(const std::vector<double>& values) const {
  if (!joins_idle_ || values.front() != 0) return false;
  for (size_t i = 0; i < values.size(); ++i) {
    if (metrics_[i].name.starts_with("dram__throughput") && values[i] > kIdlePercent) return false;
  }
  return true;
}

void SampleJoiner::Add(Interval time, const std::vector<double>& values) {
  if (runs_.empty() || time.start_ns != end_ns_) {
    runs_.push_back({.metrics = metrics_, .start_ns = time.start_ns});
    idle_in_a_row_ = 0;
  }
  end_ns_ = time.end_ns;
  Samples& run = runs_.back();
  idle_in_a_row_ = IsIdle(values) ? idle_in_a_row_ + 1 : 0;
  if (idle_in_a_row_ <= kIdleSamplesApart || run.durations_ns.back() >= kLongestIdleSampleNs) {
    run.durations_ns.push_back(time.duration_ns());
    for (const double value : values) run.values.push_back(static_cast<float>(value));
    return;
  }
  run.durations_ns.back() += time.duration_ns();
  const double weight =
      static_cast<double>(time.duration_ns()) / static_cast<double>(run.durations_ns.back());
  float* joined = &run.values[run.values.size() - values.size()];
  for (size_t i = 0; i < values.size(); ++i) {
    const bool is_amount = metrics_[i].name.ends_with(".sum");
    joined[i] += static_cast<float>(is_amount ? values[i] : (values[i] - joined[i]) * weight);
  }
}

}  // namespace klt::agent
