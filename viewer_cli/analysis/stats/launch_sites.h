#pragma once

#include "viewer_cli/table/table.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

// One row for each kernel or kind of copy, and call stack that submitted it. Reads the symbols of
// the program's files.
Table LaunchSiteSummary(const Trace& trace);

}  // namespace klt::viewer
