#include "viewer_cli/commands/command.h"

namespace klt::viewer {

Command ExportCommand() {
  return {.name = "export", .summary = "Not built yet", .run = [] {
            return absl::UnimplementedError("this command is not built yet.");
          }};
}

}  // namespace klt::viewer
