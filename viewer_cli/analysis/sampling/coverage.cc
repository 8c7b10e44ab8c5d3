#include "viewer_cli/analysis/sampling/coverage.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace klt::viewer::sampling {
namespace {

constexpr double kTypicalSpread = 0.25;
constexpr double kLeastCountedShare = 0.1;
constexpr size_t kSingleValues = 3;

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
         (counted.ns < kLeastCountedShare * (all().ns - unsampled.ns) ||
          std::abs(counted.mean_ns() - all().mean_ns()) > kTypicalSpread * all().mean_ns());
}

std::string_view Coverage::status() const {
  if (is_estimate) return "estimated";
  if (counted.count > 0) return is_atypical() ? "atypical" : "measured";
  if (unsampled.ns > std::max(too_short.ns, overlapping.ns)) return "unsampled";
  return overlapping.ns > too_short.ns ? "overlapping" : "too short";
}

void AppendCoverageMetrics(std::vector<MetricInfo>& metrics) {
  const std::string prefix(kCoveragePrefix);
  for (const auto& [name, tally] : kTallies) {
    metrics.push_back({prefix + "launches_" + name, ""});
    metrics.push_back({prefix + "time_" + name, "ns"});
  }
  metrics.insert(
      metrics.end(),
      {{prefix + "kernels", ""}, {prefix + "warps", "warp"}, {prefix + "is_estimate", ""}});
}

void AppendCoverageValues(const Coverage& coverage, std::vector<double>& values) {
  for (const auto& [name, tally] : kTallies) {
    values.insert(values.end(), {(coverage.*tally).count, (coverage.*tally).ns});
  }
  values.insert(values.end(), {coverage.kernels, coverage.warps, coverage.is_estimate ? 1.0 : 0.0});
}

Coverage CoverageOf(const Counters& pooled) {
  Coverage coverage;
  const double* value =
      &pooled.values[pooled.values.size() - (2 * kTallies.size() + kSingleValues)];
  for (const auto& [name, tally] : kTallies) {
    coverage.*tally = {value[0], value[1]};
    value += 2;
  }
  coverage.kernels = value[0];
  coverage.warps = value[1];
  coverage.is_estimate = value[2] != 0;
  return coverage;
}

}  // namespace klt::viewer::sampling
