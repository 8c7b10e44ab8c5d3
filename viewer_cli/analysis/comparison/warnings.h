#pragma once

#include <vector>

#include "viewer_cli/analysis/comparison/comparison.h"

namespace klt::viewer::comparison {

// What differs between the sides apart from the code, and what the medians may hide.
std::vector<Warning> WarningsOf(const Comparison& comparison);

}  // namespace klt::viewer::comparison
