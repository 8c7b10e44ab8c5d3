// The reports of how far a step is from the hardware's limits.
#pragma once

#include <string>

#include "viewer_cli/analysis/limits/limits.h"
#include "viewer_cli/analysis/stats/reports.h"

namespace klt::viewer {

// The limit against the measured time, with the share that has counters unless that is all.
std::string LimitSentence(const StepLimits& limits);

Table LimitSummary(const Model& trace);
// These two have the widest gap first, and then what has no counters.
Table KernelLimits(const Model& trace, const ReportOptions& options);
Table ModuleLimits(const Model& trace, const ReportOptions& options);

// For the end of `counters`: the first few of KernelLimits. It may be empty.
Table WidestGaps(const Model& trace);

}  // namespace klt::viewer
