// The reports of `stats`. Those that Nsight Systems has keep its names and CSV columns.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "viewer_cli/analysis/session/absence.h"
#include "viewer_cli/table/table.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

struct ReportOptions {
  // For people: it may fold and split rows, where scripts expect those of Nsight Systems.
  bool for_terminal = false;
  bool shows_all = false;          // Folds no rows of the tree away.
  bool has_kernel_filter = false;  // The trace has lost all calls but launches.
};

Table KernelSummary(const Trace& trace);
Table TransferTimeSummary(const Trace& trace);
Table TransferSizeSummary(const Trace& trace);
Table CallSummary(const Trace& trace, const ReportOptions& options);
Table RangeSummary(const Trace& trace);
Table RangeTree(const Trace& trace, const ReportOptions& options);
Table MemoryUsage(const Trace& trace);
Table GpuSummary(const Trace& trace);
Table GpuTrace(const Trace& trace);
Table SliceSummary(const Trace& trace);
Table CallTrace(const Trace& trace);
Table LaunchLatencySummary(const Trace& trace);
Table RangeProjectionSummary(const Trace& trace, const ReportOptions& options);
Table RangeKernelSummary(const Trace& trace, const ReportOptions& options);

struct Report {
  std::string_view name;
  std::string_view title;
  Table (*analyze)(const Trace&, const ReportOptions&);
  std::vector<Content> needs;
  bool names_kernels = false;

  Table Run(const Trace& trace, const ReportOptions& options) const;
  // Nothing unless the recording left out something that the report needs.
  std::optional<std::string> WhyEmpty(const Trace& trace) const;
};

std::span<const Report> Reports();
const Report* FindReport(std::string_view name);  // Null if there is none.

// What `stats` prints when no report is named. Scripts always get the same five.
std::vector<const Report*> DefaultReports(const Trace& trace, bool for_terminal);
std::vector<Table> DefaultTerminalReports(const Trace& trace);

}  // namespace klt::viewer
