// The sets of work that get sampled figures as a whole.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "viewer_cli/analysis/sampling/pieces.h"
#include "viewer_cli/model/model.h"

namespace klt::viewer::sampling {

// Gets one instance: a name such as "[range step]", and indices of pieces in ascending order.
using GroupVisitor = std::function<void(const std::string&, std::span<const uint32_t>)>;

// Each of these NVTX ranges, with the work that it owns.
void ForEachRange(const Model& trace, std::span<const uint32_t> ranges, const SampleSeries& series,
                  const Pieces& pieces, const GroupVisitor& visit);

// Each launch of a CUDA graph, and in it each range that was open during the capture.
void ForEachGraphLaunch(const Trace& trace, const SampleSeries& series, const Pieces& pieces,
                        const GroupVisitor& visit);

// Each stretch of pieces that overlap, named by those that take the most time.
void ForEachOverlap(const Trace& trace, const Pieces& pieces, const GroupVisitor& visit);

}  // namespace klt::viewer::sampling
