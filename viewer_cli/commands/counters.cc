// `counters` and `raw`: the same launches, summed up and in full.
#include <memory>

#include "viewer_cli/analysis/counter_tables.h"
#include "viewer_cli/commands/reading.h"

namespace klt::viewer {
namespace {

std::vector<Table> Summary(const Trace& trace, const Output&) { return {CounterSummary(trace)}; }

std::vector<Table> Raw(const Trace& trace, const Output& output) {
  return output.is_table() ? RawCountersByLaunch(trace) : std::vector{RawCounters(trace)};
}

Command Showing(std::vector<Table> (*analyze)(const Trace&, const Output&), Command command) {
  const auto options = std::make_shared<Reading>();
  command.usage = "FILE... [OPTIONS]";
  command.flags = options->FlagsWith({});
  command.run = [options, analyze]() -> Outcome {
    const absl::StatusOr<Trace> trace = options->LoadCounters();
    if (!trace.ok()) return trace.status();
    return options->Print(analyze(*trace, *options));
  };
  return command;
}

}  // namespace

Command CountersCommand() {
  return Showing(
      Summary, {.name = "counters",
                .summary = "Show what limits each kernel, with its headline counters",
                .examples = {"counters app.klt", "counters app.klt -k regex:gemm --format json"}});
}

Command RawCommand() {
  return Showing(Raw, {.name = "raw",
                       .summary = "List every metric of every profiled launch, in base units",
                       .examples = {"raw app.klt -k matmul_tiled", "raw app.klt --format csv"}});
}

}  // namespace klt::viewer
