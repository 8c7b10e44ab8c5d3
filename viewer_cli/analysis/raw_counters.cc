#include <absl/strings/str_cat.h>

#include <cmath>

#include "proto/kernel_name.h"
#include "viewer_cli/analysis/counter_tables.h"
#include "viewer_cli/analysis/processes.h"
#include "viewer_cli/analysis/wording.h"

namespace klt::viewer {
namespace {

Table EmptyTable() {
  return {.name = "metrics",
          .columns = {{"", "", "pid", Kind::kId},
                      {"", "", "rank", Kind::kId},
                      {"", "Launch", "launch", Kind::kId},
                      {"", "Kernel", "kernel", Kind::kKernel},
                      {"Metric", "Metric", "metric"},
                      {"", "Unit", "unit"},
                      {"", "Value", "value", Kind::kNumber},
                      {"Value", "", "", Kind::kNumber}}};
}

// Returns whether some ratio is above 100%.
bool AddRows(const Trace& trace, const Counters& launch, Table& table) {
  const std::vector<MetricInfo>& metrics = trace.metric_lists[launch.metric_list];
  bool any_marked = false;
  for (size_t i = 0; i < metrics.size(); ++i) {
    const double value = launch.values[i];
    const bool is_marked = metrics[i].unit == "%" && value > 100;
    any_marked = any_marked || is_marked;
    const bool exists = std::isfinite(value);
    const std::string shown = absl::StrCat(is_marked ? "!" : "", NumberText(value),
                                           metrics[i].unit.empty() ? "" : " ", metrics[i].unit);
    table.rows.push_back({Count(trace.processes[launch.process].info.pid),
                          RankOf(trace.processes[launch.process]), Count(launch.launch),
                          trace.KernelName(launch.kernel), metrics[i].name, metrics[i].unit,
                          exists ? Cell(value) : Cell(), exists ? Cell(shown) : Cell()});
  }
  return any_marked;
}

}  // namespace

Table RawCounters(const Trace& trace) {
  Table table = EmptyTable();
  for (const Counters& launch : trace.counters) AddRows(trace, launch, table);
  return table;
}

std::vector<Table> RawCountersByLaunch(const Trace& trace) {
  std::vector<Table> tables;
  for (const Counters& launch : trace.counters) {
    Table& table = tables.emplace_back(EmptyTable());
    table.title =
        absl::StrCat(FunctionName(trace.KernelName(launch.kernel)), ", launch ", launch.launch);
    if (trace.processes.size() > 1) {
      absl::StrAppend(&table.title, " of ", ProcessLabel(trace.processes[launch.process]));
    }
    table.notes = {"By kernel replay: " + CountOf(launch.passes, "pass", "passes") +
                   ", caches not flushed."};
    if (AddRows(trace, launch, table)) table.notes.emplace_back(kAbove100Note);
  }
  return tables;
}

}  // namespace klt::viewer
