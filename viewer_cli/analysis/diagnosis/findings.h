#pragma once

#include <optional>
#include <span>
#include <vector>

#include "viewer_cli/analysis/diagnosis/diagnosis.h"
#include "viewer_cli/analysis/diagnosis/host_calls.h"
#include "viewer_cli/analysis/diagnosis/lane.h"

namespace klt::viewer::diagnosis {

// What the whole-program rules find, if it matters. `mean` is the mean of the lanes' breakdowns.
std::vector<Finding> FindFaults(const Trace& trace, const HostCalls& calls,
                                std::span<const Lane> lanes, const Breakdown& mean);
// Adds those to the kernels' findings.
void AddFaults(std::vector<Finding> faults, std::vector<Finding>& findings);

// Nothing if no time would be left.
std::optional<double> Speedup(int64_t time_ns, int64_t saved_ns);

}  // namespace klt::viewer::diagnosis
