// The timeline's lanes as the page needs them: rows in which nothing overlaps, so that it finds
// what lies under a pixel by bisection.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "viewer_cli/analysis/timeline/timeline.h"

namespace klt::viewer::report {

struct Rows {
  std::vector<LaneGroup> groups{};
  uint64_t events = 0;
  uint64_t too_deep = 0;  // Events that found no row.
};

inline constexpr size_t kMostRowsOfLane = 32;

// Takes the timeline's groups.
Rows RowsOf(const Trace& trace, Timeline& timeline);

// Visits a row in runs. Neighbours that are shorter than `step_ns` and start within the same step
// make one run; any other item is a run of its own.
template <typename Item, typename Visit>
void ForEachRun(const std::vector<Item>& items, int64_t step_ns, const Visit& visit) {
  const auto is_short = [&](const Item& item) { return item.time.duration_ns() < step_ns; };
  for (size_t first = 0, end = 1; first < items.size(); first = end++) {
    if (is_short(items[first])) {
      const int64_t limit_ns = (items[first].time.start_ns / step_ns + 1) * step_ns;
      while (end < items.size() && is_short(items[end]) && items[end].time.start_ns < limit_ns)
        ++end;
    }
    visit(std::span(&items[first], end - first));
  }
}

// The least step, of 1, 2 or 5 times a power of ten, that leaves at most `most` runs, or as few as
// can be. It is 0 if the events fit as they are.
int64_t StepToFit(const Rows& rows, uint64_t most);

}  // namespace klt::viewer::report
