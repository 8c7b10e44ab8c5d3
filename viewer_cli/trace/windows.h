#pragma once

#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

// Leaves of a recording with capture windows exactly what began inside them. Switching CUPTI on and
// off takes a moment, in which other threads' calls are recorded or not by chance. Ranges that
// reach beyond a window are cut to it.
void TrimToWindows(Trace& trace);

}  // namespace klt::viewer
