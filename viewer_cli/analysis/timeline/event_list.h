#pragma once

#include "viewer_cli/table/table.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

// Every event in order of its start, untimed ones last. Durations are wall time.
Table EventList(const Trace& trace);

}  // namespace klt::viewer
