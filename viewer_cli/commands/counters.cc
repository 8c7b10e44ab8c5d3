#include <memory>

#include "viewer_cli/analysis/counter_tables.h"
#include "viewer_cli/analysis/sections/conditions.h"
#include "viewer_cli/commands/reading.h"

namespace klt::viewer {

Command CountersCommand() {
  const auto options = std::make_shared<Reading>();
  return {.name = "counters",
          .usage = "FILE... [OPTIONS]",
          .summary = "Show what limits each kernel, with its headline counters",
          .flags = options->FlagsWith({}),
          .examples = {"counters app.klt", "counters app.klt -k regex:gemm --format json"},
          .run = [options]() -> Outcome {
            const absl::StatusOr<Trace> trace = options->LoadCounters();
            if (!trace.ok()) return trace.status();
            for (const std::string& warning : ClockWarnings(*trace)) Warn(warning);
            return options->Print({CounterSummary(*trace)});
          }};
}

}  // namespace klt::viewer
