#pragma once

#include <ostream>

#include "viewer_cli/analysis/occupancy/occupancy_report.h"
#include "viewer_cli/render/terminal.h"

namespace klt::viewer {

std::string OccupancyHeadline(const KernelOccupancy& kernel);
Table LimitsTable(const KernelOccupancy& kernel);

const char* CurveTitle(const OccupancyCurve& curve);
// What would raise the occupancy along this curve; empty if nothing would.
std::string CurveAdvice(const OccupancyCurve& curve);

// A chart, with a mark under the launch's own value.
void DrawCurve(const OccupancyCurve& curve, const Terminal& terminal, std::ostream& out);

// For each kernel: its occupancy, each limit, what would raise it, and the three curves.
void DrawOccupancy(const OccupancyReport& report, const Terminal& terminal, std::ostream& out);

}  // namespace klt::viewer
