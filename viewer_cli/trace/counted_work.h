// Which GPU work a Counters entry is of.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

// A launch's call, and in a CUDA graph its node.
using LaunchPlace = std::pair<CallKey, uint64_t>;

inline LaunchPlace PlaceOf(const Counters& launch) {
  return {{launch.process, launch.correlation}, launch.graph_node};
}
inline LaunchPlace PlaceOf(const Trace& trace, const GpuWork& item) {
  return {trace.KeyOf(item), trace.graph_nodes[item.graph_node].id};
}

inline bool IsSampled(const Counters& launch) { return launch.method == CounterMethod::kSampled; }
// Sampled groups pool many instances, and name no one stretch of work.
inline bool IsCountedGroup(const Counters& launch) {
  return launch.is_group() && !IsSampled(launch);
}

// The work of the groups that were counted in passes. It costs nothing in a trace without any.
class GroupWork {
 public:
  explicit GroupWork(const Trace& trace);

  // In the order of submission.
  std::span<const GpuWork* const> Of(const Counters& group) const;

 private:
  const Trace& trace_;
  std::vector<const GpuWork*> sorted_;
};

}  // namespace klt::viewer
