// Nsight Compute has names that CUPTI lacks, and the viewer works their values out from others.
#pragma once

#include <optional>
#include <string_view>

#include "common/options/metric_sets.h"

namespace klt {

// What must be collected for such a name; nothing if it is none.
std::optional<MetricSet> PartsOfDerived(std::string_view name);

}  // namespace klt
