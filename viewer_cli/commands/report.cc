#include "viewer_cli/commands/command.h"

namespace klt::viewer {

Command ReportCommand() {
  return {.name = "report", .summary = "Not built yet", .run = [] {
            return Outcome(absl::UnimplementedError("report is not built yet."));
          }};
}

}  // namespace klt::viewer
