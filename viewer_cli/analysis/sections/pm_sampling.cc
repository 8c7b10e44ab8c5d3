#include <cmath>

#include "viewer_cli/analysis/sections/section.h"
#include "viewer_cli/analysis/wording.h"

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

}  // namespace klt::viewer
