// A stable sort for events as they are read: long sorted runs, one for each stream or thread of
// each chunk, that overlap only their neighbours. It moves little else, and needs little memory.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace klt::viewer {
namespace sort_internal {

inline constexpr ptrdiff_t kShortestRun = 64;
// std::inplace_merge copies the shorter side.
inline constexpr ptrdiff_t kLongestToCopy = ptrdiff_t{1} << 16;

inline constexpr auto kEarlier = [](const auto& a, const auto& b) {
  return a.time.start_ns != b.time.start_ns ? a.time.start_ns < b.time.start_ns
                                            : a.time.end_ns > b.time.end_ns;
};

template <typename Event>
void Merge(Event* first, Event* middle, Event* last) {
  if (first == middle || middle == last || !kEarlier(*middle, middle[-1])) return;
  first = std::upper_bound(first, middle, *middle, kEarlier);
  last = std::lower_bound(middle, last, middle[-1], kEarlier);
  if (std::min(middle - first, last - middle) <= kLongestToCopy) {
    return std::inplace_merge(first, middle, last, kEarlier);
  }
  Event* const left_cut = first + (middle - first) / 2;
  Event* const right_cut = std::lower_bound(middle, last, *left_cut, kEarlier);
  Event* const joint = std::rotate(left_cut, middle, right_cut);
  Merge(first, left_cut, joint);
  Merge(joint, right_cut, last);
}

}  // namespace sort_internal

// By start; of two that start together, the longer comes first.
template <typename Event>
void SortByStart(std::vector<Event>& events) {
  using sort_internal::kEarlier;
  // Where the runs that are yet to be merged begin. Each is at most half as long as the one before.
  std::vector<Event*> runs;
  Event* const last = events.data() + events.size();
  for (Event* end = events.data(); end != last;) {
    Event* const start = end;
    end = std::is_sorted_until(start, last, kEarlier);
    if (end - start < sort_internal::kShortestRun) {
      end = start + std::min(sort_internal::kShortestRun, last - start);
      std::stable_sort(start, end, kEarlier);
    }
    runs.push_back(start);
    while (runs.size() > 1 &&
           (end == last || runs.back() - runs.end()[-2] < 2 * (end - runs.back()))) {
      sort_internal::Merge(runs.end()[-2], runs.back(), end);
      runs.pop_back();
    }
  }
}

}  // namespace klt::viewer
