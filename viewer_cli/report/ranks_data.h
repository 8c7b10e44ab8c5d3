#pragma once

#include <optional>

#include "viewer_cli/analysis/ranks/lateness.h"
#include "viewer_cli/model/steps.h"
#include "viewer_cli/report/json.h"
#include "viewer_cli/report/kernel_index.h"

namespace klt::viewer::report {

// The part "ranks". Its columns are the steps of the loop, or else equal stretches of the work.
Json RanksData(const Model& trace, const ranks::Lateness& lateness,
               const std::optional<SelectedLoop>& loop, const KernelIndex& kernels);

}  // namespace klt::viewer::report
