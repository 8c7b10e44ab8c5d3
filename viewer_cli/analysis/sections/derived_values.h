#pragma once

#include "viewer_cli/analysis/occupancy/occupancy.h"
#include "viewer_cli/analysis/sections/launch_values.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

// Adds what Nsight Compute works out itself, and CUPTI therefore lacks, under its names there.
void DeriveValues(const LaunchShape& shape, const DeviceInfo& device, const Occupancy* occupancy,
                  LaunchValues& values);

// The same from the values by instruction and the sampled counters, after DeriveValues.
void DeriveFromProfile(const Counters& launch, LaunchValues& values);

}  // namespace klt::viewer
