// The pictures of `details` that are more than bars.
#pragma once

#include <ostream>

#include "viewer_cli/analysis/sections/section.h"
#include "viewer_cli/render/terminal.h"

namespace klt::viewer {

// "92.8%", "531 MB" or "unavailable".
std::string FigureText(const Figure& figure);

bool IsCollected(const Figure& figure);
// Part of a ranking would put the wrong one first, so that is shown only whole.
bool IsShown(const FigureGroup& group);

// `share` of `width` cells, to an eighth of one.
std::string BarText(double share, size_t width);

// One cell of a lane, filled to `share` of its height.
const char* LaneGlyph(double share);

void DrawLanes(const SampledLanes& samples, const Terminal& terminal, std::ostream& out);
void DrawRoofline(const Roofline& roofline, const Terminal& terminal, std::ostream& out);
void DrawMemoryChart(const std::vector<MemoryLevel>& levels, const Terminal& terminal,
                     std::ostream& out);

}  // namespace klt::viewer
