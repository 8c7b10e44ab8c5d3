#include "viewer_cli/analysis/stats/estimate_marks.h"

namespace klt::viewer {
namespace {

constexpr std::string_view kEstimatedTimeKey = "estimated_gpu_ns";

}  // namespace

Column EstimatedCountColumn(bool is_shown) {
  if (!is_shown) return {};
  return {"Estimated", "Estimated Count", std::string(kEstimatedCountKey), Kind::kNumber};
}

Column EstimatedTimeColumn(bool is_shown) {
  if (!is_shown) return {};
  return {"Estimated", "Estimated GPU Time (ns)", std::string(kEstimatedTimeKey), Kind::kDuration};
}

void ExplainEstimates(const GraphEstimates& estimates, Table& table) {
  for (const Column& column : table.columns) {
    if (column.key == kEstimatedCountKey) {
      table.notes.push_back(estimates.Sentence() +
                            " Estimated is their part of Count. Such a row's total and average are "
                            "estimates, and its other figures are of the traced ones.");
    } else if (column.key == kEstimatedTimeKey) {
      table.notes.push_back(estimates.Sentence() + " Estimated is their part of the GPU time.");
    }
  }
}

void NoteOnlySamples(const Trace& trace, Table& table) {
  if (FindSampledGraphs(trace).empty()) return;
  table.notes.emplace_back("Of CUDA graphs, this has only the launches that were traced by node.");
}

}  // namespace klt::viewer
