// How much of a trace's kernel time has counters from passes.
#pragma once

#include <string>
#include <vector>

#include "viewer_cli/model/model.h"

namespace klt::viewer {

// Lines for the end of `record`: that share, the costliest kernels that the default mode has left
// without counters, and how many launches the passes have taken out of the trace.
std::vector<std::string> DescribeCoverage(const Model& trace);

}  // namespace klt::viewer
