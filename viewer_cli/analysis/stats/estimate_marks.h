// How a report says that some of its figures are estimates for launches of graphs without nodes.
#pragma once

#include <string_view>

#include "viewer_cli/model/graph_samples.h"
#include "viewer_cli/table/table.h"

namespace klt::viewer {

inline constexpr std::string_view kEstimatedCountKey = "estimated_count";

// No format shows these unless `is_shown`. The first has the part of a row's count that is
// estimated, and the second the part of its GPU time.
Column EstimatedCountColumn(bool is_shown);
Column EstimatedTimeColumn(bool is_shown);

// Adds the note that explains the column, if the table shows one.
void ExplainEstimates(const GraphEstimates& estimates, Table& table);

// For a report that makes no estimates, and so lacks most launches of a sampled graph.
void NoteOnlySamples(const Trace& trace, Table& table);

}  // namespace klt::viewer
