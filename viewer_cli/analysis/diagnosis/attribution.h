#pragma once

#include "viewer_cli/analysis/diagnosis/host_calls.h"
#include "viewer_cli/analysis/diagnosis/lane.h"

namespace klt::viewer::diagnosis {

// Splits the lane's wall time, which is not empty, into its breakdown, and lists its gaps. Idle
// time is put down to what the thread that submitted the next work was doing.
void AttributeTime(const Trace& trace, const HostCalls& calls, Lane& lane);

}  // namespace klt::viewer::diagnosis
