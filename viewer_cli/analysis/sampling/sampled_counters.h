// Turns the samples of whole GPUs into counters of kernels and of groups.
#pragma once

#include "viewer_cli/trace/filter.h"

namespace klt::viewer {

// A SampleReader. Adds one Counters for each kernel, range, CUDA graph and set of overlapping
// kernels on each sampled GPU, with the mean of the launches that could be told from their
// neighbours. Where too few could, the values are estimated or missing: sampling::CoverageOf
// says which, and why.
void AddSampledCounters(const Trace& whole, const Filter& filter, Trace& kept);

}  // namespace klt::viewer
