#include <unistd.h>

#include <iostream>
#include <memory>
#include <utility>

#include "common/base/text.h"
#include "viewer_cli/analysis/counters/counter_tables.h"
#include "viewer_cli/commands/reading.h"
#include "viewer_cli/render/quoted_csv.h"
#include "viewer_cli/render/tables.h"

namespace klt::viewer {
namespace {

struct RawArguments : Reading {
  std::vector<std::string> metrics;
  std::string units = "base";
  bool transposes = false;
  bool is_ncu_csv = false;
};

// Splits at commas, but not at one inside an expression's brackets, as in {1,3}.
std::vector<std::string> PatternsOf(const std::vector<std::string>& lists) {
  std::vector<std::string> patterns;
  for (const std::string& list : lists) {
    patterns.emplace_back();
    int depth = 0;
    for (const char c : list) {
      if (c == '{' || c == '[' || c == '(') ++depth;
      if (c == '}' || c == ']' || c == ')') --depth;
      if (c == ',' && depth <= 0) {
        patterns.emplace_back();
      } else {
        patterns.back() += c;
      }
    }
  }
  for (std::string& pattern : patterns) pattern = std::string(Trim(pattern));
  std::erase(patterns, "");
  return patterns;
}

Outcome Run(const RawArguments& options) {
  if (options.units != "base" && options.units != "auto") {
    return absl::InvalidArgumentError("--print-units: '" + options.units +
                                      "' is not base or auto.");
  }
  if (options.is_ncu_csv && (options.transposes || options.format == "json")) {
    return absl::InvalidArgumentError(
        "--ncu-csv is a layout and a format in one. Leave out --transpose and --format.");
  }
  const absl::StatusOr<Model> trace = options.LoadCounters();
  if (!trace.ok()) return trace.status();
  const absl::StatusOr<MetricView> view =
      ViewOfMetrics(*trace, PatternsOf(options.metrics), options.units == "auto");
  if (!view.ok()) return view.status();
  if (options.is_ncu_csv) {
    WriteQuotedCsv(NsightRawPage(*trace, *view), std::cout);
    return 0;
  }
  if (options.transposes) {
    std::vector<Table> tables = {TransposedCounters(*trace, *view)};
    if (options.format == "json") tables.push_back(MetricUnits(*view));
    return options.Print(tables);
  }
  if (!options.is_table()) return options.Print({RawCounters(*trace, *view)});
  const Terminal terminal = Terminal::Of(STDOUT_FILENO);
  const char* separator = "";
  ForEachRawLaunch(*trace, *view, [&](const Table& table) {
    WriteText(table, terminal, std::cout << std::exchange(separator, "\n"));
  });
  return 0;
}

}  // namespace

Command RawCommand() {
  const auto options = std::make_shared<RawArguments>();
  return {
      .name = "raw",
      .usage = "FILE... [OPTIONS]",
      .summary = "List every metric of every profiled launch",
      .flags = options->FlagsWith(
          {{"--metrics", "LIST",
            "Only these: names, base names such as dram__bytes_read, launch__*, or "
            "regex:EXPRESSION",
            &options->metrics},
           {"--transpose", "", "One row for each launch, one column for each metric",
            &options->transposes},
           {"--print-units", "UNITS", "base (the default), or auto for such as us and Mbyte",
            &options->units},
           {"--ncu-csv", "", "CSV in the layout of `ncu --csv --page raw`", &options->is_ncu_csv}}),
      .examples = {"raw app.klt -k matmul_tiled", "raw app.klt --format csv",
                   "raw app.klt --metrics regex:^dram --transpose --print-units auto"},
      .run = [options] { return Run(*options); }};
}

}  // namespace klt::viewer
