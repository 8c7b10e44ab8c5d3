// A launch's sections. `before` is the baseline's launch, or null.
#pragma once

#include "viewer_cli/analysis/sections/details.h"
#include "viewer_cli/report/json.h"
#include "viewer_cli/report/kernel_index.h"

namespace klt::viewer::report {

Json SectionsData(const LaunchDetails& launch, const LaunchDetails* before,
                  const KernelIndex& kernels, bool shows_source);

Json RooflineData(const Roofline& roofline);
Json CurveData(const OccupancyCurve& curve);

}  // namespace klt::viewer::report
