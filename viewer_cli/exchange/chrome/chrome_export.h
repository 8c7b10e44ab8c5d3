#pragma once

#include <absl/status/status.h>

#include <string>

#include "viewer_cli/model/model.h"

namespace klt::viewer {

// Writes trace-event JSON, as Perfetto reads and PyTorch writes it. A file at `path` is replaced,
// but only by a whole export.
absl::Status ExportChrome(const Model& trace, const std::string& path, bool gzips);

}  // namespace klt::viewer
