// The decision of --fail-above.
#pragma once

#include <string>
#include <vector>

#include "viewer_cli/analysis/comparison/comparison.h"

namespace klt::viewer::comparison {

struct Gate {
  double limit_percent = 0;
  std::vector<std::string> failures{};  // None if it passes.
  std::vector<std::string> doubts{};    // What it could not tell.
};

// Fails on a slowdown above the limit and beyond noise, and where there is nothing to judge by.
Gate GateOf(const Comparison& comparison, double limit_percent);

}  // namespace klt::viewer::comparison
