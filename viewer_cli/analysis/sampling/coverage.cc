#include "viewer_cli/analysis/sampling/coverage.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace klt::viewer::sampling {
namespace {

constexpr double kTypicalShare = 0.25;

constexpr auto kTallies = std::to_array<std::pair<const char*, Tally Coverage::*>>({
    {"counted", &Coverage::counted},
    {"too_short", &Coverage::too_short},
    {"overlapping", &Coverage::overlapping},
    {"unsampled", &Coverage::unsampled},
});

}  // namespace

Tally Coverage::all() const {
  Tally sum;
  for (const auto& [name, tally] : kTallies) sum.Add(this->*tally);
  return sum;
}

bool Coverage::is_atypical() const {
  return counted.count > 0 &&
         std::abs(counted.mean_ns() - all().mean_ns()) > kTypicalShare * all().mean_ns();
}

std::string_view Coverage::status() const {
  if (counted.count > 0) return is_atypical() ? "atypical" : "measured";
  if (unsampled.ns > std::max(too_short.ns, overlapping.ns)) return "unsampled";
  return overlapping.ns > too_short.ns ? "overlapping" : "too_short";
}

void AppendCoverageMetrics(std::vector<MetricInfo>& metrics) {
  const std::string prefix(kCoveragePrefix);
  for (const auto& [name, tally] : kTallies) {
    metrics.push_back({prefix + "launches_" + name, ""});
    metrics.push_back({prefix + "time_" + name, "ns"});
  }
  metrics.push_back({prefix + "kernels", ""});
}

void AppendCoverageValues(const Coverage& coverage, std::vector<double>& values) {
  for (const auto& [name, tally] : kTallies) {
    values.insert(values.end(), {(coverage.*tally).count, (coverage.*tally).ns});
  }
  values.push_back(coverage.kernels);
}

Coverage CoverageOf(const Counters& pooled) {
  Coverage coverage;
  const double* value = &pooled.values[pooled.values.size() - (2 * kTallies.size() + 1)];
  for (const auto& [name, tally] : kTallies) {
    coverage.*tally = {value[0], value[1]};
    value += 2;
  }
  coverage.kernels = *value;
  return coverage;
}

}  // namespace klt::viewer::sampling
