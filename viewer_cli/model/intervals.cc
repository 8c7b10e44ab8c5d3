#include "viewer_cli/model/intervals.h"

#include "viewer_cli/trace/packed.h"
#include "viewer_cli/trace/sort_events.h"

namespace klt::viewer {

IntervalSet::IntervalSet(std::vector<Interval> intervals) : intervals_(std::move(intervals)) {
  SortNearlySorted(intervals_, [](Interval a, Interval b) { return a.start_ns < b.start_ns; });
  size_t merged = 0;
  for (const Interval next : intervals_) {
    if (merged == 0 || intervals_[merged - 1].end_ns < next.start_ns) intervals_[merged++] = next;
    intervals_[merged - 1].end_ns = std::max(intervals_[merged - 1].end_ns, next.end_ns);
  }
  intervals_.resize(merged);
  lengths_before_.reserve(merged + 1);
  for (const Interval each : intervals_) lengths_before_.push_back(length() + each.duration_ns());
}

int64_t IntervalSet::LengthBefore(int64_t time_ns, size_t& guess) const {
  guess = FirstWhereNotNear(guess, intervals_.size(),
                            [&](size_t i) { return intervals_[i].end_ns <= time_ns; });
  const bool has_begun = guess < intervals_.size() && intervals_[guess].start_ns < time_ns;
  return lengths_before_[guess] + (has_begun ? time_ns - intervals_[guess].start_ns : 0);
}

int64_t IntervalSet::LengthBefore(int64_t time_ns) const {
  size_t guess = intervals_.size() / 2;
  return LengthBefore(time_ns, guess);
}

int64_t IntervalSet::SearchLengthIn(Interval time, size_t& guess) const {
  const int64_t before_ns = LengthBefore(time.start_ns, guess);
  return LengthBefore(time.end_ns, guess) - before_ns;
}

const Interval* IntervalSet::StretchAt(int64_t time_ns) const {
  const auto found = std::partition_point(intervals_.begin(), intervals_.end(),
                                          [&](Interval each) { return each.end_ns < time_ns; });
  return found != intervals_.end() && found->start_ns <= time_ns ? &*found : nullptr;
}

IntervalSet Intersection(const IntervalSet& a, const IntervalSet& b) {
  std::vector<Interval> shared;
  auto first = a.intervals().begin();
  auto second = b.intervals().begin();
  while (first != a.intervals().end() && second != b.intervals().end()) {
    const Interval both{std::max(first->start_ns, second->start_ns),
                        std::min(first->end_ns, second->end_ns)};
    if (both.start_ns < both.end_ns) shared.push_back(both);
    ++(first->end_ns < second->end_ns ? first : second);
  }
  return IntervalSet(std::move(shared));
}

IntervalSet Difference(const IntervalSet& a, const IntervalSet& b) {
  if (a.intervals().empty() || b.intervals().empty()) return a;
  std::vector<Interval> outside;
  int64_t from_ns = a.intervals().front().start_ns;
  for (const Interval each : b.intervals()) {
    if (from_ns < each.start_ns) outside.push_back({from_ns, each.start_ns});
    from_ns = std::max(from_ns, each.end_ns);
  }
  const int64_t end_ns = a.intervals().back().end_ns;
  if (from_ns < end_ns) outside.push_back({from_ns, end_ns});
  return Intersection(a, IntervalSet(std::move(outside)));
}

}  // namespace klt::viewer
