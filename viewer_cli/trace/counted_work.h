// Which GPU work a Counters entry is of.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

inline bool IsSampled(const Counters& launch) { return launch.method == CounterMethod::kSampled; }
// Whether `item` has samples that were taken in its own replay, and a time to draw them at.
inline bool HasOwnSamples(const GpuWork& item, const Counters& launch) {
  return !launch.samples.values.empty() && !IsSampled(launch) && item.timing != Timing::kUntimed;
}
// Sampled groups pool many instances, and name no one stretch of work.
inline bool IsCountedGroup(const Counters& launch) {
  return launch.is_group() && !IsSampled(launch);
}

// For the loader: gives each Counters the kernel of its launch, and a launch that was replayed the
// duration that its counters have.
void JoinCounters(std::span<GpuWork> launches, Trace& trace);

// The work of the groups that were counted in passes. It costs nothing in a trace without any.
class GroupWork {
 public:
  explicit GroupWork(const Trace& trace);

  // In the order of submission.
  std::vector<GpuWork> Of(const Counters& group) const;

 private:
  const Trace& trace_;
  std::vector<uint32_t> sorted_;
};

}  // namespace klt::viewer
