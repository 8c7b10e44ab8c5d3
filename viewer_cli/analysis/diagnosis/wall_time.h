// Which of a trace's time is diagnosed.
#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <vector>

#include "viewer_cli/analysis/diagnosis/lane.h"
#include "viewer_cli/model/profiler_time.h"
#include "viewer_cli/model/selection.h"

namespace klt::viewer::diagnosis {

// --nvtx and -k choose time here, not events: the GPU was not idle while it ran what they omit.
struct Focus {
  std::optional<NamedRange> range{};
  EventList<GpuWork> work_in_range{};
  std::vector<IntervalSet> counted_without_work{};  // Instances of the range, by process.
  bool is_one_capture = false;  // The range is one instance of those that graph nodes are in.
  std::vector<bool> kernels{};  // By kernel; empty without -k.
};

// Takes Filter::range and Filter::kernel, for a selection that was made without them.
absl::StatusOr<Focus> FindFocus(const Model& trace, const CallRoles& roles, const Filter& filter);

// Sets Lane::wall and host_wall to the capture windows with the work that ran on after them,
// narrowed by Lane::span and the range, less the time of replays.
void FindWallTime(const Model& trace, const Focus& focus, const ProfilerTime& profiler, Lane& lane);

}  // namespace klt::viewer::diagnosis
