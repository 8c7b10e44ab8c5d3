#pragma once

#include <ostream>
#include <string>

#include "viewer_cli/render/terminal.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

// What `record` ends with: the counts, the top kernels and the command to try next.
void PrintRecordSummary(const Trace& trace, const std::string& path, const Terminal& terminal,
                        std::ostream& out);

}  // namespace klt::viewer
