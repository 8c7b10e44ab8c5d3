#pragma once

#include <string>
#include <vector>

#include "viewer_cli/table/table.h"
#include "viewer_cli/trace/filter.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

// Processes, devices, losses, notices and, if there are any, capture windows and comments. An
// outline of the trace is enough.
std::vector<Table> SessionInfo(const Trace& trace, const Filter& filter);

// Every attribute of every device, under CUDA's names.
Table DeviceAttributes(const Trace& trace, const Filter& filter);

Table CommentTable(const std::vector<Comment>& comments);

// All that the trace is known to lack, one line each. Notices are not among them.
std::vector<std::string> Shortcomings(const Trace& trace);

// The distinct notices of all processes. That no kernel matched counts only if none did anywhere.
std::vector<Notice> RelevantNotices(const Trace& trace);

}  // namespace klt::viewer
