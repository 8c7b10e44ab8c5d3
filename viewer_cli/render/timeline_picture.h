#pragma once

#include <ostream>

#include "viewer_cli/analysis/timeline/timeline.h"
#include "viewer_cli/render/terminal.h"

namespace klt::viewer {

// Draws the lanes across the terminal's width. Shapes carry the meaning; colour only adds to it.
void DrawTimeline(const Timeline& timeline, const Terminal& terminal, std::ostream& out);

}  // namespace klt::viewer
