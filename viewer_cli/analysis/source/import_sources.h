#pragma once

#include <absl/status/status.h>

#include <string>

namespace klt::viewer {

// Appends to the trace the files that its profiled kernels' lines name. If some cannot be read, the
// others are appended, and the error names them. The trace is never harmed.
absl::Status ImportSources(const std::string& trace_path);

}  // namespace klt::viewer
