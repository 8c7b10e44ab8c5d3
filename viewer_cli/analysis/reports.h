// The reports of `stats`, under Nsight Systems' names and with its CSV columns.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "viewer_cli/analysis/table.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

Table KernelSummary(const Trace& trace);
Table TransferTimeSummary(const Trace& trace);
Table TransferSizeSummary(const Trace& trace);
Table CallSummary(const Trace& trace);
Table RangeSummary(const Trace& trace);
Table GpuSummary(const Trace& trace);
Table GpuTrace(const Trace& trace);
Table CallTrace(const Trace& trace);
Table LaunchLatencySummary(const Trace& trace);
Table RangeProjectionSummary(const Trace& trace);
Table RangeKernelSummary(const Trace& trace);

struct Report {
  std::string_view name;
  std::string_view title;
  Table (*analyze)(const Trace&);
  bool is_default = true;  // Printed when no report is named.

  Table Run(const Trace& trace) const;
};

// In the order in which `stats` prints them.
std::span<const Report> Reports();

// What `stats` prints on a terminal when no report is named.
std::vector<Table> DefaultTerminalReports(const Trace& trace);

}  // namespace klt::viewer
