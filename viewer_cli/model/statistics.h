#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace klt::viewer {

struct Summary {
  int64_t total = 0;
  double mean = 0;
  double median = 0;
  int64_t min = 0;
  int64_t max = 0;
  double deviation = 0;  // Of the sample, as Nsight Systems has it; 0 for one value.
};

// Both give nothing for no values.
std::optional<Summary> Summarize(std::vector<int64_t> values);
std::optional<double> Median(std::vector<double> values);

}  // namespace klt::viewer
