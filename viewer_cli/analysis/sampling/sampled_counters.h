// Turns the samples of whole GPUs into counters of kernels and of groups.
#pragma once

#include <absl/status/statusor.h>

#include "viewer_cli/model/model.h"
#include "viewer_cli/trace/filter.h"

namespace klt::viewer {

// As Select, and adds one Counters for each kernel, range, CUDA graph and set of overlapping
// kernels on each sampled GPU, with the mean of the launches that could be told from their
// neighbours. Where too few could, the values are estimated or missing: sampling::CoverageOf
// says which, and why.
absl::StatusOr<Model> SelectWithSampledCounters(Model whole, const Filter& filter = {});

}  // namespace klt::viewer
