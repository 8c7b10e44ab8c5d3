// The timeline's lanes as the page needs them: rows in which nothing overlaps, so that it finds
// what lies under a pixel by bisection.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "viewer_cli/analysis/timeline/timeline.h"
#include "viewer_cli/model/model.h"

namespace klt::viewer::report {

struct Rows {
  std::vector<LaneGroup> groups{};
  uint64_t events = 0;
  uint64_t projected = 0;  // Bars that repeat what events say.
  uint64_t too_deep = 0;   // Events that found no row.
};

inline constexpr size_t kMostRowsOfLane = 32;

// Takes the timeline's groups.
Rows RowsOf(const Model& trace, Timeline& timeline);

// Visits a row in runs, each from an index to the one after its last. Neighbours that are shorter
// than `step_ns` and start within the same step make one run; any other item is a run of its own.
template <typename Items, typename Visit>
void ForEachRun(const Items& items, int64_t step_ns, const Visit& visit) {
  size_t first = 0;
  int64_t limit_ns = INT64_MIN;  // Of the run in hand.
  for (size_t i = 0; i < items.size(); ++i) {
    const Interval time = items[i].time;
    const bool is_short = time.duration_ns() < step_ns;
    if (is_short && time.start_ns < limit_ns) continue;
    if (i > 0) visit(std::exchange(first, i), i);
    limit_ns = is_short ? (time.start_ns / step_ns + 1) * step_ns : INT64_MIN;
  }
  if (!items.empty()) visit(first, items.size());
}

// The least step, of 1, 2 or 5 times a power of ten, that leaves at most `most` runs, or as few as
// can be. It is 0 if the events fit as they are.
int64_t StepToFit(const Rows& rows, uint64_t most);

}  // namespace klt::viewer::report
