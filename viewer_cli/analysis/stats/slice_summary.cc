#include <map>

#include "viewer_cli/analysis/stats/reports.h"
#include "viewer_cli/analysis/stats/summary_table.h"
#include "viewer_cli/model/slices.h"

namespace klt::viewer {

Table SliceSummary(const Model& trace, const ReportOptions& options) {
  std::map<std::pair<uint32_t, uint32_t>, Group> by_name;
  for (const Slice& slice : trace.slices) {
    if (!IsOtherWork(trace, slice)) continue;
    by_name[{trace.tracks[slice.track].kind, slice.name}].values.push_back(
        slice.time.duration_ns());
  }
  std::vector<Group> groups;
  for (auto& [key, group] : by_name) {
    group.labels = {trace.texts[key.first], trace.texts[key.second]};
    groups.push_back(std::move(group));
  }
  return SummaryTable(
      std::move(groups), Kind::kDuration, "Instances",
      {{"Kind", "Kind", "kind", Kind::kName, 1}, {"Name", "Name", "name", Kind::kName}},
      options.keeps_values);
}

}  // namespace klt::viewer
