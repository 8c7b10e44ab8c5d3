// `counters` and `raw`: the same launches, summed up and in full.
#include <memory>

#include "viewer_cli/analysis/counter_tables.h"
#include "viewer_cli/commands/reading.h"

namespace klt::viewer {
namespace {

Command Showing(Table (*analyze)(const Trace&), Command command) {
  const auto options = std::make_shared<Reading>();
  command.usage = "FILE... [OPTIONS]";
  command.flags = options->FlagsWith({});
  command.run = [options, analyze]() -> Outcome {
    const absl::StatusOr<Trace> trace = options->LoadCounters();
    if (!trace.ok()) return trace.status();
    return options->Print({analyze(*trace)});
  };
  return command;
}

}  // namespace

Command CountersCommand() {
  return Showing(
      CounterSummary,
      {.name = "counters",
       .summary = "Show what limits each kernel, with its headline counters",
       .examples = {"counters app.klt", "counters app.klt -k regex:gemm --format json"}});
}

Command RawCommand() {
  return Showing(RawCounters,
                 {.name = "raw",
                  .summary = "List every metric of every profiled launch, in base units",
                  .examples = {"raw app.klt -k matmul_tiled", "raw app.klt --format csv"}});
}

}  // namespace klt::viewer
