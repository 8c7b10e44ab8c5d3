#include "viewer_cli/analysis/ranks/clock_offset.h"

#include <algorithm>
#include <cstdlib>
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

// Of the nearest candidate's end, from `end_ns`.
int64_t DistanceOf(const Ends& candidates, int64_t end_ns) {
  const auto later = candidates.lower_bound(end_ns);
  if (later == candidates.begin()) return later->first - end_ns;
  const int64_t before_ns = std::prev(later)->first - end_ns;
  return later != candidates.end() && later->first - end_ns < -before_ns ? later->first - end_ns
                                                                         : before_ns;
}

struct Fit {
  int64_t offset_ns = 0;
  std::vector<double> misses_ns{};  // Of those that agree.
  double closeness = 0;
};

Fit FitOf(std::span<const Sighting> sample, int64_t offset_ns) {
  constexpr double kCloseNs = 10'000;
  Fit fit{offset_ns};
  for (const Sighting& each : sample) {
    const int64_t miss_ns = DistanceOf(*each.candidates, each.time.end_ns + offset_ns);
    if (std::abs(miss_ns) > ToleranceOf(each.time.duration_ns())) continue;
    fit.misses_ns.push_back(static_cast<double>(miss_ns));
    fit.closeness += kCloseNs / (kCloseNs + static_cast<double>(std::abs(miss_ns)));
  }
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

}  // namespace

int64_t ToleranceOf(int64_t duration_ns) { return std::max<int64_t>(50'000, duration_ns / 10); }

std::optional<int64_t> InferOffset(std::span<const Sighting> sightings) {
  const std::vector<Sighting> sample = Spread(sightings, kMostSampled);
  const auto refined = [&](const Fit& fit) {
    return FitOf(sample, fit.offset_ns + static_cast<int64_t>(Median(fit.misses_ns).value_or(0)));
  };
  Fit best = refined(FitOf(sample, 0));
  if (best.closeness < 0.5 * static_cast<double>(sample.size())) {
    const std::vector<Sighting> anchors = Spread(sample, kAnchors);
    for (size_t i = 0; i < anchors.size(); ++i) {
      for (const int64_t offset_ns : OffsetsFor(anchors[i], 2 * i < anchors.size())) {
        Fit fit = FitOf(sample, offset_ns);
        if (fit.closeness > best.closeness + 0.5 ||
            (fit.closeness > best.closeness - 0.01 &&
             std::abs(offset_ns) < std::abs(best.offset_ns))) {
          best = std::move(fit);
        }
      }
    }
  }
  // Long collectives agree by chance within their tolerance, but then their ends are not close.
  best = refined(best);
  const size_t agreeing = best.misses_ns.size();
  if (agreeing < kFewestAgreeing || 2 * agreeing < sample.size() ||
      best.closeness < 1 + 0.1 * static_cast<double>(agreeing)) {
    return std::nullopt;
  }
  return best.offset_ns;
}

}  // namespace klt::viewer::ranks
