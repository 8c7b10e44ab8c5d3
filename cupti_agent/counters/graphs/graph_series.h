#pragma once

#include <optional>
#include <span>
#include <vector>

#include "cupti_agent/counters/graphs/graph_copy.h"
#include "cupti_agent/counters/replay/series.h"

namespace klt::agent {

// The work of nodes that launch no kernel, as pieces of a Series. Nothing unless each does nothing,
// or is a plain memset or copy on the GPU.
std::optional<std::vector<Series::Piece>> PiecesOf(std::span<const GraphNode> nodes);

}  // namespace klt::agent
