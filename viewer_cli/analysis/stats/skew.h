#pragma once

#include "viewer_cli/table/table.h"

namespace klt::viewer {

// Adds a terminal column and a note for the rows whose average is far from their median, if there
// are any. It finds the two by their JSON keys, such as avg_ns and median_ns.
void PointOutSkew(Table& table);

}  // namespace klt::viewer
