#include <memory>

#include "viewer_cli/analysis/session/session_info.h"
#include "viewer_cli/commands/reading.h"
#include "viewer_cli/model/processes.h"

namespace klt::viewer {
namespace {

struct InfoArguments : Reading {
  bool lists_attributes = false;
};

Outcome Run(const InfoArguments& options) {
  const absl::StatusOr<Filter> filter = options.ParseFilter();
  if (!filter.ok()) return filter.status();
  const absl::StatusOr<Trace> outline = options.LoadOutline();
  if (!outline.ok()) return outline.status();
  if (const std::optional<std::string> caveat = ClockCaveat(*outline)) Warn(*caveat);
  std::vector<Table> tables = SessionInfo(*outline, *filter);
  if (options.lists_attributes) tables.push_back(DeviceAttributes(*outline, *filter));
  return options.Print(tables);
}

}  // namespace

Command InfoCommand() {
  const auto options = std::make_shared<InfoArguments>();
  std::vector<Flag> flags = options->ProcessFlags();
  flags.insert(flags.begin(), {options->FilesFlag(),
                               {"--attributes", "", "Also list every attribute of each GPU",
                                &options->lists_attributes},
                               options->FormatFlag()});
  return {.name = "info",
          .usage = "FILE... [OPTIONS]",
          .summary = "Show what was recorded, where, and what was lost",
          .flags = flags,
          .examples = {"info app.klt", "info app.klt --attributes --format json"},
          .run = [options] { return Run(*options); }};
}

}  // namespace klt::viewer
