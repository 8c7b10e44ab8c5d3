#include "viewer_cli/commands/command.h"

namespace klt::viewer {

Command SourceCommand() {
  return {.name = "source", .summary = "Not built yet", .run = [] {
            return Outcome(absl::UnimplementedError("source is not built yet."));
          }};
}

}  // namespace klt::viewer
