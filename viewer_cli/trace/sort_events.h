// A stable sort for events as they are read: long sorted runs, one for each stream or thread of
// each chunk, that overlap only their neighbours. It moves little else, and needs little memory.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace klt::viewer {
namespace sort_internal {

inline constexpr ptrdiff_t kShortestRun = 32;
// std::inplace_merge copies the shorter side.
inline constexpr ptrdiff_t kLongestToCopy = ptrdiff_t{1} << 16;

template <typename Item, typename Less>
void Merge(Item* first, Item* middle, Item* last, const Less& less) {
  if (first == middle || middle == last || !less(*middle, middle[-1])) return;
  first = std::upper_bound(first, middle, *middle, less);
  last = std::lower_bound(middle, last, middle[-1], less);
  if (std::min(middle - first, last - middle) <= kLongestToCopy) {
    return std::inplace_merge(first, middle, last, less);
  }
  Item* const left_cut = first + (middle - first) / 2;
  Item* const right_cut = std::lower_bound(middle, last, *left_cut, less);
  Item* const joint = std::rotate(left_cut, middle, right_cut);
  Merge(first, left_cut, joint, less);
  Merge(joint, right_cut, last, less);
}

}  // namespace sort_internal

template <typename Item, typename Less>
void SortNearlySorted(std::vector<Item>& items, const Less& less) {
  // Where the runs that are yet to be merged begin. Each is at most half as long as the one before.
  std::vector<Item*> runs;
  Item* const last = items.data() + items.size();
  for (Item* end = items.data(); end != last;) {
    Item* const start = end;
    for (end = std::is_sorted_until(start, last, less);
         end != last && end - start < sort_internal::kShortestRun; ++end) {
      const Item item = *end;
      Item* place = end;
      for (; place != start && less(item, place[-1]); --place) *place = place[-1];
      *place = item;
    }
    runs.push_back(start);
    while (runs.size() > 1 &&
           (end == last || runs.back() - runs.end()[-2] < 2 * (end - runs.back()))) {
      sort_internal::Merge(runs.end()[-2], runs.back(), end, less);
      runs.pop_back();
    }
  }
}

// A stable sort that puts the largest key first. It works out each key once and moves each item
// once, for items that are large.
template <typename Item, typename KeyOf>
void SortLargestFirst(std::vector<Item>& items, const KeyOf& key_of) {
  std::vector<std::pair<decltype(key_of(items[0])), size_t>> order;
  order.reserve(items.size());
  for (size_t i = 0; i < items.size(); ++i) order.emplace_back(key_of(items[i]), i);
  std::stable_sort(order.begin(), order.end(),
                   [](const auto& a, const auto& b) { return a.first > b.first; });
  std::vector<Item> sorted;
  sorted.reserve(items.size());
  for (const auto& [key, i] : order) sorted.push_back(std::move(items[i]));
  items = std::move(sorted);
}

// By start; of two that start together, the longer comes first.
template <typename Event>
void SortByStart(std::vector<Event>& events) {
  SortNearlySorted(events, [](const Event& a, const Event& b) {
    return a.time.start_ns != b.time.start_ns ? a.time.start_ns < b.time.start_ns
                                              : a.time.end_ns > b.time.end_ns;
  });
}

}  // namespace klt::viewer
