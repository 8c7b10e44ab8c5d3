#include "viewer_cli/analysis/comparison/time_change.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>

#include "viewer_cli/model/statistics.h"

namespace klt::viewer::comparison {
namespace {

constexpr double kFalseAlarmRate = 0.05;
constexpr size_t kBatches = 5;
constexpr size_t kSmallestBatch = 5;
// For normal noise, a median's standard error is this many spreads over the root of the count.
constexpr double kSpreadsPerError = 1.86;

// Launches that follow each other share clocks and temperature, so many of them are less evidence
// than their number suggests. The medians of consecutive batches show by how much.
double DriftOf(const std::vector<double>& durations_ns) {
  const size_t count = durations_ns.size();
  if (count < kBatches * kSmallestBatch) return 0;
  std::vector<double> medians;
  medians.reserve(kBatches);
  for (size_t batch = 0; batch < kBatches; ++batch) {
    medians.push_back(std::log(*Median({durations_ns.begin() + batch * count / kBatches,
                                        durations_ns.begin() + (batch + 1) * count / kBatches})));
  }
  const double mean = std::accumulate(medians.begin(), medians.end(), 0.0) / kBatches;
  double squares = 0;
  for (const double median : medians) squares += (median - mean) * (median - mean);
  return std::sqrt(squares / (kBatches - 1) / kBatches);
}

// How far the true median may lie from the sample's, below it (side -1) or above it (side 1).
double Reach(const Sample& sample, int side, const Noise& noise) {
  // The count of launches below the true median is binomial, whatever their distribution. A small
  // sample has too few ranks for that, so its extreme is stretched in proportion.
  const auto count = static_cast<double>(sample.size());
  const double wanted_share = noise.z * std::sqrt(count) / 2 / (count - 1);
  const double share = std::min(wanted_share, 0.5);
  const double by_ranks =
      std::abs(std::log(sample.Quantile(0.5 + side * share) / sample.median_ns())) * wanted_share /
      share;
  return std::max({by_ranks, noise.z * sample.drift(),
                   noise.z * kSpreadsPerError * noise.typical_spread / std::sqrt(count)});
}

// Positive doubles sort as their bits do, and a kernel's durations differ in few of those.
void SortPositive(std::vector<double>& values) {
  constexpr size_t kFewValues = 256;
  if (values.size() < kFewValues) return std::sort(values.begin(), values.end());
  uint64_t differing = 0;
  for (const double value : values) {
    differing |= std::bit_cast<uint64_t>(value) ^ std::bit_cast<uint64_t>(values[0]);
  }
  std::vector<double> sorted(values.size());
  while (differing != 0) {
    const int shift = std::countr_zero(differing);
    const auto digit = [shift](double value) {
      return std::bit_cast<uint64_t>(value) >> shift & 0xFF;
    };
    std::array<size_t, 256> places{};
    for (const double value : values) ++places[digit(value)];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), size_t{0});
    for (const double value : values) sorted[places[digit(value)]++] = value;
    values.swap(sorted);
    differing &= ~(uint64_t{0xFF} << shift);
  }
}

}  // namespace

Sample::Sample(std::vector<double> durations_ns) : sorted_ns_(std::move(durations_ns)) {
  for (double& ns : sorted_ns_) ns = std::max(ns, 1.0);  // Shorter than a tick, but not free.
  drift_ = DriftOf(sorted_ns_);
  SortPositive(sorted_ns_);
}

double Sample::Quantile(double share) const {
  const double rank = share * static_cast<double>(size() - 1);
  const auto below = static_cast<size_t>(rank);
  return std::lerp(sorted_ns_[below], sorted_ns_[std::min(below + 1, size() - 1)],
                   rank - static_cast<double>(below));
}

double Sample::spread() const { return (Quantile(0.75) - Quantile(0.25)) / 2 / median_ns(); }

double Sample::TrimmedMeanNs() const {
  const size_t kept = std::max<size_t>(size() - 1 - size() / 50, 1);
  return std::accumulate(sorted_ns_.begin(), sorted_ns_.begin() + kept, 0.0) /
         static_cast<double>(kept);
}

double CriticalValue(size_t intervals) {
  const double tails = kFalseAlarmRate / static_cast<double>(std::max<size_t>(intervals, 1));
  double low = 0;
  double high = 10;
  while (high - low > 1e-6) {
    const double z = (low + high) / 2;
    (std::erfc(z / std::numbers::sqrt2) > tails ? low : high) = z;
  }
  return high;
}

RatioInterval IntervalOf(const Sample& sample, const Noise& noise) {
  return {std::exp(-Reach(sample, -1, noise)), std::exp(Reach(sample, 1, noise))};
}

std::optional<RatioInterval> IntervalOf(const Sample& before, const Sample& after,
                                        const Noise& noise) {
  if (std::min(before.size(), after.size()) < kFewestLaunches) return std::nullopt;
  const double ratio = after.median_ns() / before.median_ns();
  // Rounding to ticks does not average out: every launch can be rounded the same way.
  const double rounding =
      std::log1p(noise.tick_ns / std::min(before.median_ns(), after.median_ns()));
  const auto bound = [&](int side) {
    const double random = std::hypot(Reach(after, side, noise), Reach(before, -side, noise),
                                     noise.z * noise.between_runs);
    return ratio * std::exp(side * (random + rounding));
  };
  return RatioInterval{bound(-1), bound(1)};
}

}  // namespace klt::viewer::comparison
