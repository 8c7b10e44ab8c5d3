#pragma once

#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

// Takes out what the program did while its launches served as counter passes, since it ran slowed
// and without kernel records. Passes that follow each other become one span. Ranges that also hold
// traced kernels stay, and are marked as cut. The trace must be sorted.
void LeaveOutCounterPasses(Trace& trace);

// Takes out the migrations that began during a replay or a pass. Saving and restoring memory moves
// pages too, and CUPTI does not say who caused a migration.
void LeaveOutSlicesOfCounting(Trace& trace);

}  // namespace klt::viewer
