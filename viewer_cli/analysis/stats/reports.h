// The reports of `stats`. Those that Nsight Systems has keep its names and CSV columns.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "viewer_cli/analysis/session/absence.h"
#include "viewer_cli/model/model.h"
#include "viewer_cli/table/table.h"

namespace klt::viewer {

namespace ranks {
class Meetings;
}

struct ReportOptions {
  bool folds_rows = false;          // Trees and long summaries show only what matters most.
  bool merges_operators = false;    // The calls of a PyTorch operator are one range, not one each.
  bool has_kernel_filter = false;   // The trace has lost all calls but launches.
  bool keeps_layers_apart = false;  // The tree of modules has a row for each.
  bool shows_source = true;
  bool keeps_values = false;      // The table is one rank's part of a job's.
  size_t most_ranges = SIZE_MAX;  // In a tree that does not fold rows: the weightiest are kept.
};

// If the options fold rows, with a note of how many more there are.
void KeepFirstRows(const ReportOptions& options, Table& table);

Table KernelSummary(const Model& trace, const ReportOptions& options);
Table TransferTimeSummary(const Model& trace, const ReportOptions& options);
Table TransferSizeSummary(const Model& trace, const ReportOptions& options);
Table CallSummary(const Model& trace, const ReportOptions& options);
Table RangeSummary(const Model& trace, const ReportOptions& options);
Table RangeTree(const Model& trace, const ReportOptions& options);
Table MemoryUsage(const Model& trace);
Table GpuSummary(const Model& trace, const ReportOptions& options);
Table GpuTrace(const Model& trace);
Table SliceSummary(const Model& trace, const ReportOptions& options);
Table CallTrace(const Model& trace);
Table LaunchLatencySummary(const Model& trace);
Table RangeProjectionSummary(const Model& trace, const ReportOptions& options);
Table RangeKernelSummary(const Model& trace, const ReportOptions& options);
Table StepSummary(const Model& trace);
Table StepTrace(const Model& trace);
Table PythonTree(const Model& trace, const ReportOptions& options);
Table ModuleTree(const Model& trace, const ReportOptions& options);
Table OperatorSummary(const Model& trace, const ReportOptions& options);
Table ThreadSummary(const Model& trace, const ReportOptions& options);
Table TritonSummary(const Model& trace, const ReportOptions& options);

// For the end of a recording. The lines are the nearest to their work, the costliest first.
std::optional<std::string> StepSentence(const Model& trace);
Table TopPythonLines(const Model& trace);

struct Report {
  // How the report of a job is made from its ranks, one at a time.
  enum class Reduction : uint8_t {
    kNone,    // It needs all ranks in memory.
    kValues,  // It is a SummaryTable.
    kRows,    // Each rank has rows of its own.
    kMeetings,
  };

  std::string_view name;
  std::string_view title;
  Table (*analyze)(const Model&, const ReportOptions&);
  std::vector<Content> needs;
  bool names_kernels = false;
  bool has_nsys_ranges = false;  // As nsys_ranges.h has them.
  bool explains_itself = false;  // The notes of an empty table say why it is.
  Reduction reduction = Reduction::kNone;
  Table (*compare_ranks)(const std::shared_ptr<const ranks::Meetings>&,
                         const ReportOptions&) = nullptr;  // For kMeetings.

  Table Run(const Model& trace, const ReportOptions& options) const;
  // What Run does after `analyze`. An outline of the trace is enough.
  Table Complete(Table table, const Model& trace) const;
  // Nothing unless the recording left out something that the report needs.
  std::optional<std::string> WhyEmpty(const Model& trace) const;
};

std::span<const Report> Reports();
const Report* FindReport(std::string_view name);  // Null if there is none.

// What `stats` prints when no report is named. Scripts always get the same five.
std::vector<const Report*> DefaultReports(const Model& trace, bool for_terminal);
std::vector<Table> DefaultTerminalReports(const Model& trace);

}  // namespace klt::viewer
