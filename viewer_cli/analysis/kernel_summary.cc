#include <map>

#include "viewer_cli/analysis/reports.h"
#include "viewer_cli/analysis/summary_table.h"
#include "viewer_cli/analysis/wording.h"

namespace klt::viewer {

Table KernelSummary(const Trace& trace) {
  struct Launches {
    Group group;
    uint64_t replayed = 0;
  };
  std::map<uint32_t, Launches> by_name;
  for (const GpuWork& item : trace.work) {
    if (!item.is_kernel) continue;
    Launches& launches = by_name[trace.kernels[item.detail].name];
    if (item.timing == Timing::kReplayed) ++launches.replayed;
    launches.group.Add(item);
  }
  std::vector<Group> groups;
  uint64_t replayed = 0;
  for (auto& [name, launches] : by_name) {
    launches.group.labels = {Count(launches.replayed), Count(launches.group.untimed),
                             trace.texts[name]};
    replayed += launches.replayed;
    groups.push_back(std::move(launches.group));
  }
  Table table = SummaryTable(std::move(groups), Kind::kDuration, "Instances",
                             {{replayed > 0 ? "Replayed" : "", "", "replayed", Kind::kNumber, 1},
                              {"", "", "untimed", Kind::kNumber},
                              {"Kernel", "Name", "name", Kind::kSignature}});
  if (replayed > 0) {
    table.notes.push_back("Times are traced, except for " +
                          CountOf(replayed, "replayed launch", "replayed launches") +
                          ", timed by the counters.");
  }
  return table;
}

}  // namespace klt::viewer
