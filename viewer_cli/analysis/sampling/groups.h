// The sets of work that get sampled figures as a whole.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "viewer_cli/analysis/sampling/pieces.h"

namespace klt::viewer::sampling {

// Gets one instance: a name such as "[range step]", and indices of pieces in ascending order.
using GroupVisitor = std::function<void(const std::string&, std::span<const uint32_t>)>;

// Each NVTX range, with the work that its thread and those that follow it submitted meanwhile.
void ForEachRange(const Trace& trace, const SampleSeries& series, const Pieces& pieces,
                  const GroupVisitor& visit);

// Each launch of a CUDA graph, and in it each range that was open during the capture.
void ForEachGraphLaunch(const Trace& trace, const SampleSeries& series, const Pieces& pieces,
                        const GroupVisitor& visit);

// Each stretch of pieces that overlap, named by those that take the most time.
void ForEachOverlap(const Trace& trace, const Pieces& pieces, const GroupVisitor& visit);

}  // namespace klt::viewer::sampling
