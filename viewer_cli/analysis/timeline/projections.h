// What a GPU's rows show beside its own work, and which part of them is worth seeing first.
#pragma once

#include "viewer_cli/analysis/timeline/timeline.h"
#include "viewer_cli/model/model.h"

namespace klt::viewer {

// Over each stream with much of a GPU's work: the NVTX ranges and the modules that submitted it.
// Their bars are ranges, whose event is the first piece of work. Under the busiest stream: the
// CPU's samples in the GPU's gaps.
void AddProjections(const Model& model, Timeline& timeline);

// The work of the GPUs among `groups`, without stragglers that lie far from most of it. All of the
// window if that is not much longer.
Interval BusiestStretch(const Timeline& timeline, std::span<const LaneGroup> groups);

}  // namespace klt::viewer
