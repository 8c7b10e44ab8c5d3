// Makes the steps of a program's loop the unit of its diagnosis.
#pragma once

#include <vector>

#include "viewer_cli/analysis/diagnosis/lane.h"
#include "viewer_cli/analysis/diagnosis/wall_time.h"
#include "viewer_cli/model/steps.h"

namespace klt::viewer::diagnosis {

// The process's main loop, or the one that the filters leave most of; or null.
const Loop* LoopOf(const Steps& steps, const Lane& lane);

// Narrows the wall time of a script to the loop's steady steps, and puts the rest of it in the
// breakdown as what happens once. A native program's uploads before its loop are often its main
// cost, so its wall time stays whole.
void NarrowToSteps(const Trace& trace, const Loop& loop, const HostCalls& calls, Lane& lane);

// Lane::steps, for a lane that has its breakdown.
double CountSteps(const Focus& focus, const Loop& loop, const Lane& lane);

}  // namespace klt::viewer::diagnosis
