// Which call submitted each piece of GPU work, and inside which NVTX ranges.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

struct Submission {
  const Call* call;
  const GpuWork* work;
};

// In the order of the calls. Work without times, or whose call is not in the trace, is left out.
std::vector<Submission> Submissions(const Trace& trace);
std::vector<Submission> SubmissionsWithUntimed(const Trace& trace);

// Visits each submission with the indices of the ranges that were open on its thread for the whole
// call, outermost first.
void ForEachWithRanges(
    const Trace& trace,
    const std::function<void(const Submission&, std::span<const size_t>)>& visit);

}  // namespace klt::viewer
