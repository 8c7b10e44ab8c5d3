#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "viewer_cli/trace/packed.h"

namespace klt::viewer {

struct Summary {
  int64_t total = 0;
  double mean = 0;
  double median = 0;
  int64_t min = 0;
  int64_t max = 0;
  double deviation = 0;  // Of the sample, as Nsight Systems has it; 0 for one value.
};

// Durations or sizes, of which a summary may have millions.
using Values = Packed<int64_t>;

// Both give nothing for no values.
std::optional<Summary> Summarize(const Values& values);
std::optional<double> Median(std::vector<double> values);

}  // namespace klt::viewer
