#include <cmath>

#include "viewer_cli/analysis/counter_tables.h"

namespace klt::viewer {

Table RawCounters(const Trace& trace) {
  Table table{.name = "metrics",
              .columns = {{trace.processes.size() > 1 ? "PID" : "", "", "pid", Kind::kId},
                          {"Launch", "Launch", "launch", Kind::kId},
                          {"Kernel", "Kernel", "kernel", Kind::kKernel},
                          {"Metric", "Metric", "metric"},
                          {"Unit", "Unit", "unit"},
                          {"Value", "Value", "value", Kind::kNumber},
                          {" ", "", ""}}};
  bool any_above_peak = false;
  for (const Counters& launch : trace.counters) {
    const std::vector<MetricInfo>& metrics = trace.metric_lists[launch.metric_list];
    for (size_t i = 0; i < metrics.size(); ++i) {
      const double value = launch.values[i];
      const bool above_peak = metrics[i].unit == "%" && value > 100;
      any_above_peak = any_above_peak || above_peak;
      table.rows.push_back({Count(trace.processes[launch.process].info.pid), Count(launch.launch),
                            trace.KernelName(launch.kernel), metrics[i].name, metrics[i].unit,
                            std::isfinite(value) ? Cell(value) : Cell(),
                            above_peak ? Cell("!") : Cell()});
    }
  }
  table.notes.emplace_back("By kernel replay, with caches not flushed.");
  if (any_above_peak) table.notes.emplace_back(kAbove100Note);
  return table;
}

}  // namespace klt::viewer
