#include "viewer_cli/commands/command.h"

namespace klt::viewer {

Command CommentCommand() {
  return {.name = "comment", .summary = "Not built yet", .run = [] {
            return Outcome(absl::UnimplementedError("comment is not built yet."));
          }};
}

}  // namespace klt::viewer
