// Sets of stretches of time, and arithmetic on them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "proto/events.h"

namespace klt::viewer {

// Stretches that overlap or touch are merged.
class IntervalSet {
 public:
  IntervalSet() = default;
  explicit IntervalSet(std::vector<Interval> intervals);

  const std::vector<Interval>& intervals() const { return intervals_; }
  int64_t length() const { return lengths_before_.back(); }
  // How much of the set lies before `time_ns`.
  int64_t LengthBefore(int64_t time_ns) const;

  // How much of `time` the set covers; 0 if `time` runs backwards. Whoever asks in order of time
  // saves the search by keeping `guess`.
  int64_t LengthIn(Interval time, size_t& guess) const {
    if (guess < intervals_.size() && intervals_[guess].start_ns <= time.start_ns &&
        time.end_ns <= intervals_[guess].end_ns) {
      return std::max<int64_t>(time.duration_ns(), 0);
    }
    const bool is_outside = intervals_.empty() || time.end_ns <= time.start_ns ||
                            time.start_ns >= intervals_.back().end_ns;
    return is_outside ? 0 : SearchLengthIn(time, guess);
  }
  int64_t LengthIn(Interval time) const {
    size_t guess = intervals_.size() / 2;
    return LengthIn(time, guess);
  }

  // The stretch that holds the moment, or null.
  const Interval* StretchAt(int64_t time_ns) const;
  bool Holds(Interval time) const {
    const Interval* stretch = StretchAt(time.start_ns);
    return stretch != nullptr && time.end_ns <= stretch->end_ns;
  }

 private:
  int64_t LengthBefore(int64_t time_ns, size_t& guess) const;
  int64_t SearchLengthIn(Interval time, size_t& guess) const;

  std::vector<Interval> intervals_;
  std::vector<int64_t> lengths_before_ = {0};
};

IntervalSet Intersection(const IntervalSet& a, const IntervalSet& b);
IntervalSet Difference(const IntervalSet& a, const IntervalSet& b);

// Keeps a list short while it is filled in order of start.
inline void AppendMerged(Interval next, std::vector<Interval>& intervals) {
  if (intervals.empty() || intervals.back().end_ns < next.start_ns ||
      next.start_ns < intervals.back().start_ns) {
    intervals.push_back(next);
  }
  intervals.back().end_ns = std::max(intervals.back().end_ns, next.end_ns);
}

}  // namespace klt::viewer
