// Which launches are behind sampled counters. It travels among their values, as the metrics
// sampling__*, so that `raw` lists it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "viewer_cli/trace/trace.h"

namespace klt::viewer::sampling {

inline constexpr std::string_view kCoveragePrefix = "sampling__";

// Of a kernel's launches, or a group's instances.
struct Tally {
  double count = 0;
  double ns = 0;

  void Add(const Tally& other) {
    count += other.count;
    ns += other.ns;
  }
  double mean_ns() const { return count > 0 ? ns / count : 0; }
};

struct Coverage {
  Tally counted{};
  Tally too_short{};    // Too much of it lies in samples that it shares.
  Tally overlapping{};  // It ran beside other work.
  Tally unsampled{};    // Some of its samples are missing.
  double kernels = 0;   // In all of them.
  double warps = 0;     // That one launches, as a mean over those behind the figures.
  // The figures are fitted to the launches that were too short as well.
  bool is_estimate = false;

  Tally all() const;
  // Those that counted are few, or ran much longer or shorter than the rest: warm-up, perhaps.
  bool is_atypical() const;
  // "measured", "estimated" or "atypical"; or why there are no figures: "too short", "overlapping"
  // or "unsampled".
  std::string_view status() const;
};

void AppendCoverageMetrics(std::vector<MetricInfo>& metrics);
void AppendCoverageValues(const Coverage& coverage, std::vector<double>& values);

// The counters must be sampled.
Coverage CoverageOf(const Counters& pooled);

}  // namespace klt::viewer::sampling
