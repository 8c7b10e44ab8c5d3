#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <map>

#include "viewer_cli/analysis/stats/estimate_marks.h"
#include "viewer_cli/analysis/stats/reports.h"
#include "viewer_cli/analysis/stats/summary_table.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer {
namespace {

constexpr size_t kGraphsToName = 5;

struct Launches {
  Group group;
  uint64_t replayed = 0;
  bool is_whole_graph = false;
};

// By the index of the name.
std::map<uint32_t, Launches> LaunchesByName(const Trace& trace, const GraphEstimates& estimates) {
  // Each core takes some of the names, so that their lists stay in its cache.
  const size_t parts = UsableCores();
  std::vector<std::map<uint32_t, Launches>> shares(parts);
  ParallelFor(parts, [&](size_t part) {
    std::vector<Launches*> by_kernel(trace.kernels.size());
    for (size_t i = 0; i < by_kernel.size(); ++i) {
      const Kernel& kernel = trace.kernels[i];
      if (kernel.name % parts != part) continue;
      by_kernel[i] = &shares[part][kernel.name];
      by_kernel[i]->is_whole_graph = kernel.whole_graph != 0;
    }
    std::vector<std::pair<Launches*, uint32_t>> own(kBlockRows);
    for (auto item = trace.work.begin(); item != trace.work.end();) {
      // Without a branch, which would go wrong every other time.
      size_t count = 0;
      for (; count < own.size() && item != trace.work.end(); ++item) {
        own[count] = {(*item).is_kernel ? by_kernel[(*item).detail] : nullptr, (*item).id};
        count += own[count].first != nullptr ? 1 : 0;
      }
      for (const auto& [launches, id] : std::span(own).first(count)) {
        if (launches->is_whole_graph && estimates.Covers(trace.work[id])) continue;
        if (trace.work[id].timing == Timing::kReplayed) ++launches->replayed;
        launches->group.Add(trace.work[id]);
      }
    }
    for (const uint32_t id : estimates.launches()) {
      estimates.ForEachNode(trace.work[id], [&](const GpuWork& node) {
        if (node.is_kernel && by_kernel[node.detail] != nullptr)
          by_kernel[node.detail]->group.Add(node, /*is_estimated=*/true);
      });
    }
  });
  std::map<uint32_t, Launches> by_name;
  for (auto& share : shares) by_name.merge(share);
  std::erase_if(by_name, [](const auto& each) {
    const Group& group = each.second.group;
    return group.values.empty() && group.untimed + group.estimated == 0;
  });
  return by_name;
}

std::string WholeGraphsNote(const Trace& trace, const std::map<uint32_t, Launches>& by_name) {
  std::vector<std::string> names;
  uint64_t count = 0;
  double total_ns = 0;
  for (const auto& [name, launches] : by_name) {
    if (!launches.is_whole_graph) continue;
    names.push_back(trace.texts[name]);
    count += launches.group.values.size() + launches.group.untimed;
    for (const int64_t ns : launches.group.values) total_ns += static_cast<double>(ns);
  }
  if (names.empty()) return "";
  if (names.size() > kGraphsToName) {
    names[kGraphsToName] = absl::StrCat("and ", names.size() - kGraphsToName, " more");
    names.resize(kGraphsToName + 1);
  }
  return absl::StrCat("Left out: ", DurationText(total_ns), " in ",
                      CountOf(count, "launch", "launches"), " of graphs that were traced whole (",
                      absl::StrJoin(names, ", "),
                      "). Record with --cuda-graph-trace node to see their kernels.");
}

}  // namespace

Table KernelSummary(const Model& trace, const ReportOptions& options) {
  const GraphEstimates estimates(trace);
  std::map<uint32_t, Launches> by_name = LaunchesByName(trace, estimates);
  const std::string graphs_note = WholeGraphsNote(trace, by_name);
  std::vector<Group> groups;
  uint64_t replayed = 0;
  for (auto& [name, launches] : by_name) {
    if (launches.is_whole_graph) continue;
    launches.group.labels = {Count(launches.replayed), Count(launches.group.untimed),
                             trace.texts[name]};
    replayed += launches.replayed;
    groups.push_back(std::move(launches.group));
  }
  Table table = SummaryTable(std::move(groups), Kind::kDuration, "Instances",
                             {{replayed > 0 ? "Replayed" : "", "", "replayed", Kind::kNumber, 1},
                              {"", "", "untimed", Kind::kNumber},
                              {"Kernel", "Name", "name", Kind::kSignature}},
                             options.keeps_values);
  if (replayed > 0) {
    table.notes.push_back("Times are traced, except for " +
                          CountOf(replayed, "replayed launch", "replayed launches") +
                          ", timed by the counters.");
  }
  ExplainEstimates(estimates, table);
  if (!graphs_note.empty()) table.notes.push_back(graphs_note);
  return table;
}

}  // namespace klt::viewer
