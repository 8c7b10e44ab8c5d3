// The work of one GPU, placed among its samples.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "viewer_cli/trace/trace.h"

namespace klt::viewer::sampling {

// The clocks of samples and of kernels agree to about this.
inline constexpr int64_t kMarginNs = 1'000;

// A kernel, a copy or a memset.
struct Piece {
  Interval time{};
  uint32_t work = 0;          // Into Trace::work.
  uint32_t kind = 0;          // Shared by the launches of a kernel, and by like copies; from 0.
  uint32_t first_sample = 0;  // Those that it may touch, given the margin.
  uint32_t end_sample = 0;
  bool is_covered = false;  // No sample of its time is missing.

  Interval padded() const { return {time.start_ns - kMarginNs, time.end_ns + kMarginNs}; }
};

struct Pieces {
  std::vector<Piece> all{};  // By start.
  uint32_t kinds = 0;
};

inline int64_t OverlapNs(Interval a, Interval b) {
  return std::max<int64_t>(std::min(a.end_ns, b.end_ns) - std::max(a.start_ns, b.start_ns), 0);
}

inline constexpr std::string_view kActivityMetric =
    "sm__cycles_active.avg.pct_of_peak_sustained_elapsed";

// Other metrics are means over a sample.
inline bool IsAmount(std::string_view metric) { return metric.ends_with(".sum"); }

// Samples as amounts, which add up: a mean is multiplied by its sample's nanoseconds.
class Amounts {
 public:
  Amounts(const Trace& trace, const SampleSeries& series);

  size_t width() const { return is_amount_.size(); }
  const std::vector<Interval>& times() const { return series_.times; }
  double At(size_t sample, size_t metric) const {
    const double value = series_.values[sample * width() + metric];
    return is_amount_[metric] != 0
               ? value
               : value * static_cast<double>(series_.times[sample].duration_ns());
  }

  // In which the average SM had a warp; 0 if that was not sampled.
  double ActiveNs(size_t sample) const { return activity_ ? At(sample, *activity_) / 100 : 0; }

 private:
  const SampleSeries& series_;
  std::vector<uint8_t> is_amount_;
  std::optional<size_t> activity_;
};

// The ids of a process's events, so that a job of many ranks takes linear time.
struct ProcessEvents {
  std::map<uint32_t, std::vector<uint32_t>> work{};  // By device.
  std::vector<uint32_t> ranges{};
};

std::vector<ProcessEvents> EventsByProcess(const Trace& trace);

// With the work of the trace's other processes on that GPU, and peer copies that end there.
Pieces PiecesOf(const Trace& trace, const std::vector<ProcessEvents>& events,
                const SampleSeries& series);

}  // namespace klt::viewer::sampling
