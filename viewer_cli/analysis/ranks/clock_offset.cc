// A steady loop also fits itself some steps later, and another run of the same program. So the
// clocks are taken to be right unless the ends say otherwise, and to be far apart only if the ends
// leave no doubt.
#include "viewer_cli/analysis/ranks/clock_offset.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>
#include <span>
#include <vector>

#include "viewer_cli/model/statistics.h"

namespace klt::viewer::ranks {
namespace {

constexpr size_t kMostSampled = 64;
constexpr size_t kAnchors = 4;
constexpr size_t kMostCandidates = 1024;  // Of an anchor.
constexpr size_t kFewestAgreeing = 3;
// Clocks that are further apart than any two time zones are those of different days.
constexpr int64_t kLargestOffsetNs = 26 * 3'600'000'000'000;
// One run of a job takes at least this long to follow another.
constexpr int64_t kLeastTimeBetweenJobsNs = 2'000'000'000;
// On a public trace of two ranks, the ends of a collective lie up to 332 µs apart.
constexpr int64_t kLooseNs = 500'000;
// No two steps are so alike that their ends would agree this well.
constexpr double kTightNs = 10'000;
constexpr double kResolutionNs = 1'000;
// Of Fit::evidence. The best of some thousand offsets has the second by chance.
constexpr double kLeastEvidence = 3;
constexpr double kEvidenceOfChance = 8;

struct Miss {
  int64_t ns = 0;          // Of the nearest candidate's end.
  int64_t spacing_ns = 0;  // Between the ends on either side.
  bool is_among = false;   // The other ranks were recording then.
};

Miss MissOf(const Ends& candidates, int64_t end_ns) {
  constexpr int64_t kWidestSpacingNs = 100'000'000;
  auto later = candidates.lower_bound(end_ns);
  const bool is_among = later != candidates.begin() && later != candidates.end();
  if (candidates.size() == 1) return {candidates.begin()->first - end_ns, kWidestSpacingNs};
  if (!is_among) later = later == candidates.begin() ? std::next(later) : std::prev(later);
  const int64_t before_ns = std::prev(later)->first - end_ns;
  const int64_t after_ns = later->first - end_ns;
  return {std::abs(after_ns) < std::abs(before_ns) ? after_ns : before_ns,
          std::min(after_ns - before_ns, kWidestSpacingNs), is_among};
}

struct Fit {
  int64_t offset_ns = 0;
  size_t agreeing = 0;
  double scatter_ns = INFINITY;  // The typical miss of those.
  double evidence = 0;           // The logarithm of the odds against chance.
  size_t disagreeing = 0;

  bool is_good() const { return agreeing >= kFewestAgreeing && evidence >= kLeastEvidence; }
  // Its ends are closer than chance makes them in a sample of this size, or far fewer miss.
  bool IsClearlyBetterThan(const Fit& other) const {
    const double factor = std::min(3.0, 1 + 8 / std::sqrt(1.0 * std::min(agreeing, kMostSampled)));
    return factor * scatter_ns < other.scatter_ns ||
           (3 * (disagreeing + 1) < other.disagreeing && agreeing > other.agreeing);
  }
};

// The mean of the misses, without the largest fifth, which may have agreed by chance.
double ScatterOf(std::vector<double> misses_ns) {
  std::ranges::sort(misses_ns);
  misses_ns.resize(misses_ns.size() - misses_ns.size() / 5);
  return std::accumulate(misses_ns.begin(), misses_ns.end(), 0.0) /
             static_cast<double>(misses_ns.size()) +
         kResolutionNs;
}

// Moves the offset to the middle of the misses.
Fit FitAround(std::span<const Sighting> sample, int64_t offset_ns) {
  std::vector<double> misses_ns;
  std::vector<double> spacings_ns;
  size_t disagreeing = 0;
  for (const Sighting& each : sample) {
    const Miss miss = MissOf(*each.candidates, each.time.end_ns + offset_ns);
    const int64_t loose_ns = each.knows_communicator ? std::min(kLooseNs, miss.spacing_ns / 8) : 0;
    if (std::abs(miss.ns) > std::max(loose_ns, ToleranceOf(each.time.duration_ns()))) {
      disagreeing += miss.is_among ? 1 : 0;
      continue;
    }
    misses_ns.push_back(static_cast<double>(miss.ns));
    spacings_ns.push_back(static_cast<double>(miss.spacing_ns));
  }
  if (misses_ns.size() < std::max<size_t>(disagreeing, 1)) return {offset_ns};
  const double middle_ns = *Median(misses_ns);
  for (double& ns : misses_ns) ns = std::abs(ns - middle_ns);
  Fit fit{offset_ns + static_cast<int64_t>(middle_ns), misses_ns.size(), ScatterOf(misses_ns)};
  // By chance, an end misses the nearest by a quarter of the spacing, so only half of that tells
  // anything. One sighting is spent on choosing the offset.
  const auto count = static_cast<double>(fit.agreeing);
  for (size_t i = 0; i < fit.agreeing; ++i) {
    const double odds = spacings_ns[i] / (8 * std::max(misses_ns[i], fit.scatter_ns));
    fit.evidence += std::log(std::max(odds, 0.5)) * (count - 1) / count;
  }
  fit.disagreeing = disagreeing;
  fit.evidence += std::log(0.5) * static_cast<double>(disagreeing);
  return fit;
}

// Evenly spread, with the first and the last, which tell a loop from itself one step later.
std::vector<Sighting> Spread(std::span<const Sighting> all, size_t most) {
  std::vector<Sighting> some;
  const size_t count = std::min(all.size(), most);
  some.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    some.push_back(all[i * (all.size() - 1) / std::max<size_t>(count - 1, 1)]);
  }
  return some;
}

// Those around the end's own time or, if the clocks are too far apart for that, the first or last.
std::vector<int64_t> OffsetsFor(const Sighting& anchor, bool is_early) {
  const Ends& ends = *anchor.candidates;
  auto first = ends.lower_bound(anchor.time.end_ns);
  if (first == ends.begin() || first == ends.end()) first = is_early ? ends.begin() : ends.end();
  for (size_t i = 0; i < kMostCandidates / 2 && first != ends.begin(); ++i) --first;
  std::vector<int64_t> offsets;
  for (; first != ends.end() && offsets.size() < kMostCandidates; ++first) {
    offsets.push_back(first->first - anchor.time.end_ns);
  }
  std::erase_if(offsets, [](int64_t ns) { return std::abs(ns) > kLargestOffsetNs; });
  return offsets;
}

std::vector<Fit> GoodFits(std::span<const Sighting> sample) {
  std::vector<Fit> fits;
  const std::vector<Sighting> anchors = Spread(sample, kAnchors);
  for (size_t i = 0; i < anchors.size(); ++i) {
    for (const int64_t offset_ns : OffsetsFor(anchors[i], 2 * i < anchors.size())) {
      if (const Fit fit = FitAround(sample, offset_ns); fit.is_good()) fits.push_back(fit);
    }
  }
  return fits;
}

// If the collectives with the same numbers end together then, but for the clocks' drift.
std::optional<Fit> FitOfNumbers(std::span<const Sighting> sightings) {
  std::vector<double> offsets_ns;
  for (const Sighting& each : sightings) {
    if (each.namesake_end_ns)
      offsets_ns.push_back(static_cast<double>(*each.namesake_end_ns - each.time.end_ns));
  }
  const std::optional<double> offset_ns = Median(offsets_ns);
  if (!offset_ns || std::abs(*offset_ns) > kLargestOffsetNs) return std::nullopt;
  for (double& ns : offsets_ns) ns = std::abs(ns - *offset_ns);
  const Fit fit{static_cast<int64_t>(*offset_ns), offsets_ns.size(), ScatterOf(offsets_ns)};
  const int64_t span_ns = sightings.back().time.end_ns - sightings.front().time.end_ns;
  return fit.scatter_ns <= 0.5 * MostMissOver(span_ns) ? std::optional(fit) : std::nullopt;
}

// How many could agree at most, since the other ranks may have recorded for a shorter time.
double MostAgreeing(std::span<const Sighting> sample) {
  int64_t longest_ns = 0;
  for (const Sighting& each : sample) {
    longest_ns =
        std::max(longest_ns, each.candidates->rbegin()->first - each.candidates->begin()->first);
  }
  const int64_t own_ns = sample.back().time.end_ns - sample.front().time.end_ns;
  return static_cast<double>(sample.size()) * std::min(1.0, (longest_ns + 1.0) / (own_ns + 1.0));
}

std::optional<Fit> FitOfTimes(std::span<const Sighting> sample) {
  const Fit unmoved = FitAround(sample, 0);
  if (unmoved.is_good() && unmoved.scatter_ns <= 2 * kResolutionNs) return unmoved;
  std::optional<Fit> best;
  const double most_agreeing = MostAgreeing(sample);
  for (const Fit& fit : GoodFits(sample)) {
    if (fit.evidence < kEvidenceOfChance + std::max(unmoved.evidence, 0.0)) continue;
    // A short recording fits at many offsets, unless its ends agree closely.
    const bool is_exact = fit.scatter_ns <= kTightNs && fit.agreeing >= 2 * kFewestAgreeing;
    if (4.0 * fit.agreeing < (is_exact ? most_agreeing : 1.0 * sample.size())) continue;
    if (unmoved.is_good() && !fit.IsClearlyBetterThan(unmoved)) continue;
    if (!best || fit.evidence > best->evidence + 0.5 ||
        (fit.evidence > best->evidence - 0.01 &&
         std::abs(fit.offset_ns) < std::abs(best->offset_ns))) {
      best = fit;
    }
  }
  return best || !unmoved.is_good() ? best : unmoved;
}

// Another run of the program would fit about as well some steps earlier or later.
bool MayBeOfAnotherRun(const Fit& fit, std::span<const Sighting> sample) {
  const int64_t span_ns = sample.back().time.end_ns - sample.front().time.start_ns;
  if (std::abs(fit.offset_ns) <= std::max(span_ns, kLeastTimeBetweenJobsNs)) return false;
  if (fit.agreeing < kFewestAgreeing) return true;
  return fit.scatter_ns > kTightNs && std::ranges::any_of(GoodFits(sample), [&](const Fit& other) {
           return std::abs(other.offset_ns - fit.offset_ns) > 2 * kLooseNs &&
                  2 * other.agreeing >= std::min(fit.agreeing, sample.size()) &&
                  !fit.IsClearlyBetterThan(other);
         });
}

}  // namespace

int64_t ToleranceOf(int64_t duration_ns) { return std::max<int64_t>(50'000, duration_ns / 10); }

int64_t MostMissOver(int64_t span_ns) { return 2 * kLooseNs + span_ns / 5000; }

std::optional<Offset> InferOffset(std::vector<Sighting> sightings) {
  if (sightings.empty()) return std::nullopt;
  std::ranges::stable_sort(sightings, {}, [](const Sighting& each) { return each.time.end_ns; });
  const std::vector<Sighting> sample = Spread(sightings, kMostSampled);
  const std::optional<Fit> of_numbers = FitOfNumbers(sightings);
  const std::optional<Fit> of_times =
      of_numbers && of_numbers->scatter_ns <= kTightNs ? std::nullopt : FitOfTimes(sample);
  const bool fits_numbers =
      of_numbers && !(of_times && of_times->IsClearlyBetterThan(*of_numbers) &&
                      std::abs(of_times->offset_ns - of_numbers->offset_ns) > 2 * kLooseNs);
  const std::optional<Fit>& fit = fits_numbers ? of_numbers : of_times;
  if (!fit || MayBeOfAnotherRun(*fit, sample)) return std::nullopt;
  return Offset{fit->offset_ns, fits_numbers};
}

}  // namespace klt::viewer::ranks
