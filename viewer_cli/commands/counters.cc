#include <memory>

#include "viewer_cli/analysis/counters/counter_tables.h"
#include "viewer_cli/analysis/limits/limit_tables.h"
#include "viewer_cli/analysis/sections/conditions.h"
#include "viewer_cli/commands/reading.h"

namespace klt::viewer {
namespace {

// A training step has hundreds of kernels, and the terminal takes a few blocks for each table.
constexpr size_t kRowsShown = 25;

struct CountersArguments : Reading {
  bool shows_all = false;
};

Outcome Run(const CountersArguments& options) {
  const absl::StatusOr<Model> trace = options.LoadCounters();
  if (!trace.ok()) return trace.status();
  for (const std::string& warning : ClockWarnings(*trace)) Warn(warning);
  std::vector<Table> tables = CounterSummary(*trace);
  // A trace may have only groups. JSON keeps the empty array.
  if (options.format != "json" && tables.front().rows.empty()) tables.erase(tables.begin());
  for (Table& table : tables) {
    if (!options.is_table() || options.shows_all || table.rows.size() <= kRowsShown) continue;
    table = FirstRows(std::move(table), kRowsShown);
    table.notes.front() += ", which --all lists.";
  }
  if (options.is_table()) {
    if (Table gaps = WidestGaps(*trace); !gaps.empty()) tables.push_back(std::move(gaps));
  }
  return options.Print(tables);
}

}  // namespace

Command CountersCommand() {
  const auto options = std::make_shared<CountersArguments>();
  return {.name = "counters",
          .usage = "FILE... [OPTIONS]",
          .summary = "Show what limits each kernel, with its headline counters",
          .flags = options->FlagsWith(
              {{"--all", "", "Every row, as in CSV and JSON, and not only the costliest",
                &options->shows_all}}),
          .examples = {"counters app.klt", "counters app.klt -k regex:gemm --format json"},
          .run = [options] { return Run(*options); }};
}

}  // namespace klt::viewer
