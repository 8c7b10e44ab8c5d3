// Adds to a finished trace. All is written or nothing, and writers take turns.
#pragma once

#include <absl/status/status.h>

#include <string>
#include <vector>

#include "proto/events.h"

namespace klt::viewer {

absl::Status AppendToTrace(const std::string& path, const std::vector<Comment>& comments);
absl::Status AppendToTrace(const std::string& path, const std::vector<SourceFile>& files);

}  // namespace klt::viewer
