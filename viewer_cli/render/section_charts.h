// The pictures of `details` that are more than bars.
#pragma once

#include <ostream>

#include "viewer_cli/analysis/sections/section.h"
#include "viewer_cli/render/terminal.h"

namespace klt::viewer {

// "92.8%", "531 MB" or "unavailable".
std::string FigureText(const Figure& figure);

void DrawRoofline(const Roofline& roofline, const Terminal& terminal, std::ostream& out);
void DrawMemoryChart(const std::vector<MemoryLevel>& levels, const Terminal& terminal,
                     std::ostream& out);

}  // namespace klt::viewer
