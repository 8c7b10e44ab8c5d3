// The counters that were read at intervals while a kernel ran.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "viewer_cli/analysis/sections/launch_values.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

struct SampledLane {
  std::string label{};
  std::string metric{};
  std::string unit{};
  std::vector<double> values{};  // One for each sample; NaN where there is none.
};

struct SampledLanes {
  int64_t start_ns = 0;  // From the kernel's start.
  std::vector<int64_t> durations_ns{};
  std::vector<SampledLane> lanes{};

  double duration_ns() const;
};

std::string LaneLabel(const std::string& metric);  // Such as "SMs active".
// A count does not if the same counter is there as a share of its peak.
bool DeservesLane(const std::vector<MetricInfo>& metrics, size_t index);

// No lanes for a kernel that was not sampled, or that was too short. NVLink's are left out if they
// carried nothing.
SampledLanes LanesOf(const Counters& launch);

// The lane's mean in each of `count` equal stretches of time; NaN for one without a value.
std::vector<double> Resampled(const SampledLanes& samples, const SampledLane& lane, size_t count);
Amount PeakOf(const SampledLane& lane);

// The sums of NVLink's samples.
std::vector<NamedAmount> LinkTrafficOf(const Counters& launch);

}  // namespace klt::viewer
