// Nsight Systems' flat summary of NVTX ranges.
#include <absl/strings/str_cat.h>

#include <map>
#include <tuple>

#include "viewer_cli/analysis/stats/reports.h"
#include "viewer_cli/analysis/stats/summary_table.h"
#include "viewer_cli/model/processes.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer {

Table RangeSummary(const Model& trace, const ReportOptions& options) {
  struct Instances {
    Group group;
    int64_t profiler_ns = 0;
    uint64_t cut = 0;
  };
  const ProgramClock clock(trace);
  std::map<std::tuple<uint32_t, uint32_t, RangeStyle>, Instances> by_name;
  for (const Range& range : trace.ranges) {
    if (range.style == RangeStyle::kMark) continue;
    Instances& instances = by_name[{range.domain, range.name, range.style}];
    instances.group.values.push_back(clock.Length(trace.threads[range.thread].process, range.time));
    instances.profiler_ns += clock.profiler().In(range);
    if (range.is_cut) ++instances.cut;
  }
  std::vector<Group> groups;
  for (auto& [key, instances] : by_name) {
    const std::string& domain = trace.texts[std::get<0>(key)];
    const std::string& name = trace.texts[std::get<1>(key)];
    instances.group.labels = {instances.profiler_ns,
                              Count(instances.cut),
                              std::string(StyleName(std::get<2>(key))),
                              absl::StrCat(domain, ":", name),
                              domain,
                              name,
                              domain.empty() ? name : absl::StrCat(domain, ":", name)};
    groups.push_back(std::move(instances.group));
  }
  return SummaryTable(std::move(groups), Kind::kDuration, "Instances",
                      {{"", "", "profiler_ns", Kind::kDuration},
                       {"", "", "cut", Kind::kNumber},
                       {"", "Style", "style"},
                       {"", "Range", ""},
                       {"", "", "domain"},
                       {"", "", "name"},
                       {"Range", "", "", Kind::kName}},
                      options.keeps_values);
}

}  // namespace klt::viewer
