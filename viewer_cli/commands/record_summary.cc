#include "viewer_cli/commands/record_summary.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <set>

#include "common/base/text.h"
#include "viewer_cli/analysis/counters/counted_share.h"
#include "viewer_cli/analysis/counters/counter_tables.h"
#include "viewer_cli/analysis/sampling/sampled_counters.h"
#include "viewer_cli/analysis/stats/reports.h"
#include "viewer_cli/commands/reading.h"
#include "viewer_cli/exchange/nsys/sqlite_export.h"
#include "viewer_cli/model/python_lines.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/render/details_picture.h"
#include "viewer_cli/render/tables.h"
#include "viewer_cli/trace/load.h"

namespace klt::viewer {
namespace {

constexpr size_t kTopRows = 5;
// Beyond this the summary would cost a job that has just ended a second and much memory.
constexpr uint64_t kMaxEventsToSumUp = 5'000'000;
constexpr uint64_t kMaxDefinitionBytesToSumUp = 64 << 20;

Table Top(Table table, const std::set<std::string>& keys) {
  for (Column& column : table.columns) {
    if (!keys.contains(column.key) && column.title != "Mark") column.title.clear();
  }
  table.title.clear();
  table.notes.clear();
  return FirstRows(std::move(table), kTopRows);
}

std::string ExportPath(const std::string& trace_path) {
  return std::filesystem::path(trace_path).replace_extension(".sqlite");
}

EventCounts TotalCounts(const Trace& outline) {
  EventCounts total;
  for (const Process& process : outline.processes) {
    total.kernels += process.counts.kernels;
    total.transfers += process.counts.transfers;
    total.calls += process.counts.calls;
    total.ranges += process.counts.ranges;
    total.counters += process.counts.counters;
    total.samples += process.counts.samples;
  }
  return total;
}

void PrintCounts(const std::string& path, const Trace& trace) {
  uint64_t kernels = 0;
  uint64_t graphs = 0;
  uint64_t transfers = 0;
  for (const GpuWork& item : trace.work) {
    if (item.is_kernel) {
      ++(trace.IsWholeGraph(item) ? graphs : kernels);
    } else {
      transfers += trace.transfers[item.detail].copy_count;
    }
  }
  Say("wrote " + path + ": " + CountOf(kernels, "kernel", "kernels") + ", " +
      (graphs > 0 ? CountOf(graphs, "whole graph", "whole graphs") + ", " : "") +
      CountOf(transfers, "copy or memset", "copies and memsets") + ", " +
      CountOf(trace.ranges.count(), "NVTX range", "NVTX ranges"));
}

void PrintTopKernels(const Model& trace) {
  const auto print = [](const Table& table) {
    if (table.rows.empty()) return;
    std::cerr << '\n';
    WriteText(table, Terminal::Of(STDERR_FILENO), std::cerr);
  };
  print(Top(KernelSummary(trace, {}),
            {"time_percent", "total_ns", "count", "avg_ns", "name", "estimated_count"}));
  if (!trace.python().empty()) {
    print(FirstRows(TopPythonLines(trace), kTopRows));
    if (const std::optional<std::string> sentence = StepSentence(trace))
      std::cerr << '\n' << *sentence << '\n';
  }
  if (trace.counters.empty()) return;
  std::set<std::string> keys = {"kernel", "time_ns", "group", "gpu_time_ns", "verdict"};
  if (trace.samples.empty()) {
    keys.insert({"compute_percent", "memory_percent", "occupancy_percent"});
  } else {
    keys.insert({"issue_percent", "tensor_percent", "dram_percent"});
  }
  for (const Table& table : CounterSummary(trace)) {
    if (table.name == "kernels" || table.name == "groups") print(Top(table, keys));
  }
}

void PrintNextSteps(const std::string& path, bool has_counters) {
  const std::string file = Printable(JoinWords({path}));
  std::cerr << "\nNext: kernelight timeline " << file << "\n      kernelight diagnose " << file
            << "\n      kernelight " << (has_counters ? "counters " : "stats ") << file << '\n';
}

absl::Status PrintAndExport(const RecordOptions& options, const std::string& path) {
  const LauncherOptions& wanted = options.launcher;
  absl::StatusOr<Trace> loaded = LoadTrace({path});
  if (!loaded.ok()) return loaded.status();
  const absl::StatusOr<Model> trace = SelectWithSampledCounters(Model(*std::move(loaded)));
  if (!trace.ok()) return trace.status();
  // First, since printing can wait for a pager, or for a pipe that nobody reads.
  absl::Status exported = wanted.export_sqlite
                              ? ExportSqlite(*trace, *diagnosis::Diagnose(*trace), ExportPath(path))
                              : absl::OkStatus();
  for (const std::string& line : ExplainUnknownDerivedNames(*trace)) Warn(line);
  if (!options.quiet) PrintCounts(path, *trace);
  if (!options.quiet && options.counters.enabled() && !options.counters.measures_groups()) {
    for (const std::string& line : DescribeCoverage(*trace)) Say(line);
  }
  if (!options.quiet && wanted.export_sqlite && exported.ok()) Say("wrote " + ExportPath(path));
  if (wanted.stats) {
    if (const Outcome printed = Output().Print(DefaultTerminalReports(*trace)); !printed.ok()) {
      return printed.status();
    }
    std::cout.flush();
  } else if (!options.quiet) {
    PrintTopKernels(*trace);
  }
  if (wanted.prints_details) {
    DrawAllDetails(*trace, *SelectSections({}), /*explains=*/false, Terminal::Of(STDOUT_FILENO),
                   std::cout);
    std::cout.flush();
  }
  return exported;
}

// Nobody asked for the summary, so it is no failure if the trace is too large for it.
absl::Status PrintSummary(const RecordOptions& options, uint64_t events, const std::string& path) {
  try {
    if (events <= kMaxEventsToSumUp && DefinitionBytes({path}) <= kMaxDefinitionBytesToSumUp) {
      return PrintAndExport(options, path);
    }
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the line below stands in.
  }
  Say("wrote " + path + ": " + CountOf(events, "event", "events"));
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckExportIsFree(const RecordOptions& options, const std::string& trace_path) {
  if (!options.launcher.export_sqlite) return absl::OkStatus();
  const std::string path = ExportPath(trace_path);
  if (path == trace_path) {
    return absl::InvalidArgumentError("--export would replace the trace. Give -o a .klt name.");
  }
  std::error_code ignored;
  if (options.force || !std::filesystem::exists(path, ignored)) return absl::OkStatus();
  return absl::AlreadyExistsError(path + " exists. Add -f to replace it, or give -o another name.");
}

absl::Status SumUpRun(const RecordOptions& options, const Trace& outline, const std::string& path) {
  const LauncherOptions& wanted = options.launcher;
  const EventCounts counts = TotalCounts(outline);
  const bool needs_events = wanted.stats || wanted.export_sqlite || wanted.prints_details;
  if (options.quiet && !needs_events) return absl::OkStatus();
  absl::Status status =
      needs_events ? PrintAndExport(options, path) : PrintSummary(options, counts.total(), path);
  if (status.ok() && !options.quiet) PrintNextSteps(path, counts.counters + counts.samples > 0);
  return status;
}

}  // namespace klt::viewer
