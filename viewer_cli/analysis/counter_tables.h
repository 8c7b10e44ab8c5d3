#pragma once

#include "viewer_cli/analysis/table.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

inline constexpr const char* kAbove100Note =
    "! marks a ratio above 100%: its parts were counted in different passes, which disagree.";

// One row for each distinct kernel that has counters, the costliest first.
Table CounterSummary(const Trace& trace);

// One row for each metric of each profiled launch, in base units.
Table RawCounters(const Trace& trace);
// The same rows for reading: a table for each launch.
std::vector<Table> RawCountersByLaunch(const Trace& trace);

}  // namespace klt::viewer
