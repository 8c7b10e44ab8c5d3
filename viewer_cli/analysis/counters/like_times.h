// Launches of one name and shape need not do the same work: a persistent matrix product has one
// grid for all sizes. So counters speak only for launches that take about as long as the one that
// they are from.
#pragma once

#include <algorithm>
#include <cmath>
#include <iterator>
#include <tuple>

#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

// A kernel on one GPU: the process, the device, and the index into Trace::kernels.
using KernelOnGpu = std::tuple<uint32_t, uint32_t, uint32_t>;

inline KernelOnGpu KernelOnGpuOf(const Counters& launch) {
  return {launch.process, launch.device, launch.kernel};
}

struct TimeTolerance {
  double share = 0;
  double ns = 0;

  bool Allows(double a_ns, double b_ns) const {
    return std::abs(a_ns - b_ns) <= share * std::max(a_ns, b_ns) + ns;
  }
};

// Clocks, caches and neighbours move a launch's time by this much. Beyond it, the work has changed.
inline constexpr TimeTolerance kSameWork{0.3, 3000};

// Whether the traced launch that the counters name did the work that they count. In the other
// methods, later launches stood in for it.
inline bool CountsItsOwnLaunch(const Counters& launch) {
  return launch.method == CounterMethod::kKernelReplay ||
         launch.method == CounterMethod::kApplicationRuns;
}

// In a map that is not empty.
template <typename ByTime>
auto NearestTo(double ns, const ByTime& times) {
  const auto next = times.lower_bound(ns);
  if (next == times.begin()) return next;
  const auto previous = std::prev(next);
  return next == times.end() || ns - previous->first < next->first - ns ? previous : next;
}

}  // namespace klt::viewer
