// Which of a trace's time is diagnosed.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "viewer_cli/analysis/diagnosis/lane.h"

namespace klt::viewer::diagnosis {

// --nvtx and -k choose time here, not events: the GPU was not idle while it ran what they omit.
struct Focus {
  std::vector<IntervalSet> ranges{};  // By process; empty without --nvtx.
  std::vector<bool> kernels{};        // By kernel; empty without -k.
};

// Takes Filter::range and Filter::kernel, for a trace that was loaded without them.
absl::StatusOr<Focus> FindFocus(const Trace& trace, const std::string& range,
                                const std::string& kernel);

// The capture windows with the work that ran on after them, narrowed by the time filter and the
// focus, less the profiler's own time.
IntervalSet WallTime(const Trace& trace, const Lane& lane, const Focus& focus,
                     const ProfilerTime& profiler);

}  // namespace klt::viewer::diagnosis
