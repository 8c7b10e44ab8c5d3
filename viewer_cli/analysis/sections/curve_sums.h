#pragma once

#include "viewer_cli/analysis/sections/launch_values.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

// Nsight Compute's raw page gives an occupancy curve as the sum of its points, and so does ours.
void DeriveCurveSums(const LaunchShape& shape, const DeviceInfo& device, uint32_t barriers,
                     LaunchValues& values);

}  // namespace klt::viewer
