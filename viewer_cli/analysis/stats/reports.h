// The reports of `stats`. Those that Nsight Systems has keep its names and CSV columns.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "viewer_cli/analysis/session/absence.h"
#include "viewer_cli/model/model.h"
#include "viewer_cli/table/table.h"

namespace klt::viewer {

struct ReportOptions {
  bool folds_rows = false;         // The tree of ranges shows only what matters most.
  bool merges_operators = false;   // The calls of a PyTorch operator are one range, not one each.
  bool has_kernel_filter = false;  // The trace has lost all calls but launches.
};

Table KernelSummary(const Model& trace);
Table TransferTimeSummary(const Model& trace);
Table TransferSizeSummary(const Model& trace);
Table CallSummary(const Model& trace);
Table RangeSummary(const Model& trace);
Table RangeTree(const Model& trace, const ReportOptions& options);
Table MemoryUsage(const Model& trace);
Table GpuSummary(const Model& trace);
Table GpuTrace(const Model& trace);
Table SliceSummary(const Model& trace);
Table CallTrace(const Model& trace);
Table LaunchLatencySummary(const Model& trace);
Table RangeProjectionSummary(const Model& trace, const ReportOptions& options);
Table RangeKernelSummary(const Model& trace, const ReportOptions& options);

struct Report {
  std::string_view name;
  std::string_view title;
  Table (*analyze)(const Model&, const ReportOptions&);
  std::vector<Content> needs;
  bool names_kernels = false;
  bool has_nsys_ranges = false;  // As nsys_ranges.h has them.

  Table Run(const Model& trace, const ReportOptions& options) const;
  // Nothing unless the recording left out something that the report needs.
  std::optional<std::string> WhyEmpty(const Model& trace) const;
};

std::span<const Report> Reports();
const Report* FindReport(std::string_view name);  // Null if there is none.

// What `stats` prints when no report is named. Scripts always get the same five.
std::vector<const Report*> DefaultReports(const Model& trace, bool for_terminal);
std::vector<Table> DefaultTerminalReports(const Model& trace);

}  // namespace klt::viewer
