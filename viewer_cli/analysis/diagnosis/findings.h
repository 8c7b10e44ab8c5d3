#pragma once

#include <span>
#include <vector>

#include "viewer_cli/analysis/diagnosis/diagnosis.h"
#include "viewer_cli/analysis/diagnosis/host_calls.h"
#include "viewer_cli/analysis/diagnosis/lane.h"

namespace klt::viewer::diagnosis {

// Runs the rules, and keeps what matters, best first. `mean` is the mean of the lanes' breakdowns.
std::vector<Finding> FindFaults(const Trace& trace, const HostCalls& calls,
                                std::span<const Lane> lanes, const Breakdown& mean);

}  // namespace klt::viewer::diagnosis
