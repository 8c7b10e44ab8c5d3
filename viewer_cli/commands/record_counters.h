// What `record` does about counters before the program starts.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "common/options/record_options.h"
#include "viewer_cli/commands/command.h"

namespace klt::viewer {

Outcome ListSets();
Outcome ListSections();

// The options that tell the agent which launches --top chose; none without --top.
absl::StatusOr<std::vector<std::string>> OptionsForTop(const RecordOptions& options);

}  // namespace klt::viewer
