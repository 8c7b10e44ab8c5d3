#include <map>
#include <tuple>

#include "viewer_cli/analysis/stats/estimate_marks.h"
#include "viewer_cli/analysis/stats/reports.h"
#include "viewer_cli/analysis/stats/summary_table.h"
#include "viewer_cli/model/slices.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer {

Table GpuSummary(const Model& trace, const ReportOptions& options) {
  std::map<std::tuple<bool, bool, uint32_t>, Group> by_operation;
  const auto add = [&](const GpuWork& item, bool is_estimated) {
    const uint32_t operation = item.is_kernel
                                   ? trace.kernels[item.detail].name
                                   : static_cast<uint32_t>(trace.transfers[item.detail].kind);
    by_operation[{item.is_kernel, trace.IsWholeGraph(item), operation}].Add(item, is_estimated);
  };
  const GraphEstimates estimates(trace);
  for (const GpuWork& item : trace.work) estimates.ForEachPart(item, add);
  std::vector<Group> groups;
  for (auto& [key, group] : by_operation) {
    const auto [is_kernel, is_graph, operation] = key;
    group.labels = {
        is_graph    ? "CUDA_GRAPH"
        : is_kernel ? "CUDA_KERNEL"
                    : "MEMORY_OPER",
        is_kernel ? trace.texts[operation] : OperationName(static_cast<TransferKind>(operation))};
    groups.push_back(std::move(group));
  }
  std::map<std::pair<bool, std::string>, Group> slices;
  for (const Slice& slice : trace.slices) {
    if (!IsGpuWork(trace, slice)) continue;
    const bool copies = trace.tracks[slice.track].use == TrackUse::kCopy;
    slices[{copies, OperationName(trace, slice)}].values.push_back(slice.time.duration_ns());
  }
  for (auto& [key, group] : slices) {
    group.labels = {key.first ? "MEMORY_OPER" : "OTHER", key.second};
    groups.push_back(std::move(group));
  }
  Table table = SummaryTable(
      std::move(groups), Kind::kDuration, "Instances",
      {{"", "Category", "category"}, {"Operation", "Operation", "operation", Kind::kSignature}},
      options.keeps_values);
  ExplainEstimates(estimates, table);
  return table;
}

}  // namespace klt::viewer
