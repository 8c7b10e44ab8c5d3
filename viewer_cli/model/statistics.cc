#include "viewer_cli/model/statistics.h"

#include <algorithm>
#include <cmath>

namespace klt::viewer {
namespace {

template <typename Number>
double MedianInPlace(std::vector<Number>& values) {
  const auto middle = values.begin() + static_cast<ptrdiff_t>(values.size() / 2);
  std::nth_element(values.begin(), middle, values.end());
  const auto upper = static_cast<double>(*middle);
  if (values.size() % 2 == 1) return upper;
  return (static_cast<double>(*std::max_element(values.begin(), middle)) + upper) / 2;
}

}  // namespace

std::optional<Summary> Summarize(std::vector<int64_t> values) {
  if (values.empty()) return std::nullopt;
  Summary summary{.min = values.front(), .max = values.front()};
  for (const int64_t value : values) {
    if (__builtin_add_overflow(summary.total, value, &summary.total)) summary.total = INT64_MAX;
    summary.min = std::min(summary.min, value);
    summary.max = std::max(summary.max, value);
  }
  const auto count = static_cast<double>(values.size());
  summary.mean = static_cast<double>(summary.total) / count;
  double squares = 0;
  for (const int64_t value : values) {
    const double difference = static_cast<double>(value) - summary.mean;
    squares += difference * difference;
  }
  if (values.size() > 1) summary.deviation = std::sqrt(squares / (count - 1));
  summary.median = MedianInPlace(values);
  return summary;
}

std::optional<double> Median(std::vector<double> values) {
  if (values.empty()) return std::nullopt;
  return MedianInPlace(values);
}

}  // namespace klt::viewer
