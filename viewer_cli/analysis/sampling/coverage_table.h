#pragma once

#include "viewer_cli/table/table.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer::sampling {

// For each sampled GPU, how much of its kernels' time got figures, and why the rest did not.
Table CoverageTable(const Trace& trace);

}  // namespace klt::viewer::sampling
