#pragma once

#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

// Takes out what the program did while its launches served as counter passes, since it ran slowed
// and without kernel records. Passes that follow each other become one span. Ranges that also hold
// traced kernels stay, and are marked as cut. The trace must be sorted.
void LeaveOutCounterPasses(Trace& trace);

}  // namespace klt::viewer
