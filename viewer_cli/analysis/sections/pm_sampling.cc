#include <algorithm>
#include <cmath>

#include "common/options/metric_sets.h"
#include "viewer_cli/analysis/sampling/coverage.h"
#include "viewer_cli/analysis/sections/section.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer {

Section PmSamplingSection(const Counters& launch) {
  Section section{.samples = LanesOf(launch), .lacks_more = launch.samples.metrics.empty()};
  const SampledLanes& samples = section.samples;
  if (section.lacks_more) return section;
  const size_t count = samples.durations_ns.size();
  if (samples.lanes.empty()) {
    section.notes.push_back("The kernel is too short to be followed over time: it gave " +
                            CountOf(count, "sample.", "samples."));
    return section;
  }
  FigureGroup means{"Average over the samples",
                    "The lanes show the same over time. Level ones are good: a slow fall at the "
                    "end is a tail, in which the last blocks leave the GPU partly idle."};
  for (const SampledLane& lane : samples.lanes) {
    const double mean = Resampled(samples, lane, 1).front();
    means.figures.push_back({{"pmsampling:" + lane.metric, lane.unit,
                              std::isfinite(mean) ? Amount{mean} : kUnavailable},
                             lane.label});
  }
  section.groups.push_back(std::move(means));
  section.notes.push_back(CountOf(count, "sample", "samples") + " of about " +
                          DurationText(samples.duration_ns() / static_cast<double>(count)) +
                          ", from one more run of the kernel. A full lane is 100% of the peak, or "
                          "for bytes the largest sample.");
  return section;
}

Section PooledSamplingSection(const Counters& pooled, const std::vector<MetricInfo>& metrics) {
  if (pooled.pooled_launches == 0)
    return {.notes = {"No launch could be told from its neighbours."}};
  Section section{.samples = LanesOf(pooled)};
  FigureGroup means{pooled.is_group() ? "Mean of an instance" : "Mean of a launch",
                    "Counts are of one, and shares of the peak are over the time in which its work "
                    "ran."};
  for (size_t i = 0; i < metrics.size(); ++i) {
    const auto& [name, unit] = metrics[i];
    if (name.starts_with(sampling::kCoveragePrefix)) continue;
    if (sampling::CoverageOf(pooled).is_estimate && !std::isfinite(pooled.values[i])) continue;
    means.figures.push_back(
        {{name, unit, std::isfinite(pooled.values[i]) ? Amount{pooled.values[i]} : kUnavailable},
         name == kDurationMetric ? "GPU time" : LaneLabel(name)});
  }
  if (std::any_of(means.figures.begin(), means.figures.end(),
                  [](const Figure& each) { return !each.amount.is_present(); })) {
    section.notes.emplace_back(
        "Beyond the SMs, a launch far shorter than the interval cannot be told from the idle GPU's "
        "own traffic.");
  }
  section.groups.push_back(std::move(means));
  section.notes.emplace_back(
      section.samples.lanes.empty()
          ? "It is too short to be followed over time at this interval."
          : "The lanes are of the whole GPU during the one of median length. A full lane is 100% "
            "of the peak, or for a rate its highest.");
  return section;
}

}  // namespace klt::viewer
