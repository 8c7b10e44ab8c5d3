// What `record` does with the trace once the program has ended.
#pragma once

#include <absl/status/status.h>

#include <string>

#include "common/options/record_options.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

// Before the program starts, so that a long run is not made in vain.
absl::Status CheckExportIsFree(const RecordOptions& options, const std::string& trace_path);

// Prints the summary to stderr, and does what --stats and --export ask.
absl::Status SumUpRun(const RecordOptions& options, const Trace& outline, const std::string& path);

}  // namespace klt::viewer
