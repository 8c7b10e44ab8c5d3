#include <memory>

#include "viewer_cli/analysis/processes.h"
#include "viewer_cli/analysis/session_info.h"
#include "viewer_cli/commands/reading.h"

namespace klt::viewer {
namespace {

Outcome Run(const Reading& options) {
  const absl::StatusOr<Filter> filter = options.ParseFilter();
  if (!filter.ok()) return filter.status();
  const absl::StatusOr<Trace> outline = options.LoadOutline();
  if (!outline.ok()) return outline.status();
  if (const std::optional<std::string> caveat = ClockCaveat(*outline)) Warn(*caveat);
  return options.Print(SessionInfo(*outline, *filter));
}

}  // namespace

Command InfoCommand() {
  const auto options = std::make_shared<Reading>();
  std::vector<Flag> flags = options->ProcessFlags();
  flags.insert(flags.begin(), {options->FilesFlag(), options->FormatFlag()});
  return {.name = "info",
          .usage = "FILE... [OPTIONS]",
          .summary = "Show what was recorded, where, and what was lost",
          .flags = flags,
          .examples = {"info app.klt", "info app.klt --format json"},
          .run = [options] { return Run(*options); }};
}

}  // namespace klt::viewer
