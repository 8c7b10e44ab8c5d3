// The second of the loader's two passes: the chunks that the outline found, to sorted events.
#pragma once

#include "viewer_cli/trace/filter.h"
#include "viewer_cli/trace/outline.h"

namespace klt::viewer {

void LoadEvents(Outline& outline, const Filter& filter, Trace& trace);

}  // namespace klt::viewer
