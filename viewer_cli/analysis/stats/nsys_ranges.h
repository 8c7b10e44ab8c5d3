// Nsight Systems' rule for the ranges of a launch, which its reports nvtx_gpu_proj_sum and
// nvtx_kern_sum keep: all that are open on the launching thread, and no others. Everything else
// asks model/range_owners.h.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "viewer_cli/model/model.h"

namespace klt::viewer {

// Visits the timed work in the order of its calls, with the ids of the ranges that were open on the
// thread for the whole call, outermost first.
void ForEachWithNsysRanges(
    const Model& trace,
    const std::function<void(const Call&, const GpuWork&, std::span<const size_t>)>& visit);

// Nothing if a report can afford to go through all the ranges of each launch.
std::optional<std::string> WhyRangesAreTooDeep(const Model& trace);

}  // namespace klt::viewer
