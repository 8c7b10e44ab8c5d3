// What one profiled launch did, and how long the hardware needs for that at least.
#pragma once

#include <optional>

#include "viewer_cli/analysis/sections/launch_values.h"

namespace klt::viewer {

struct LaunchWork {
  double flops = 0;
  double dram_bytes = 0;
  double compute_ns = 0;
  double memory_ns = 0;
};

// Nothing unless all its operations and its DRAM bytes were counted.
std::optional<LaunchWork> LaunchWorkOf(const LaunchValues& values);

}  // namespace klt::viewer
