// How long each rank of a job waited for slower ones.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "viewer_cli/analysis/diagnosis/lane.h"

namespace klt::viewer::diagnosis {

// The busiest lane of each rank or, without ranks, the lanes that communicate. None or several.
std::vector<size_t> LanesOfJob(const Trace& trace, std::span<const Lane> lanes);

// Sets Lane::rank_wait_ns and straggle_ns, and moves waits on the CPU from the lanes' gaps to
// Part::kOtherRank.
void AttributeRankWaits(const Trace& trace, std::span<Lane> lanes);

}  // namespace klt::viewer::diagnosis
