#pragma once

#include <cstdint>
#include <vector>

#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

// Stretches of time, merged where they overlap.
class IntervalSet {
 public:
  IntervalSet() = default;
  explicit IntervalSet(std::vector<Interval> intervals);

  const std::vector<Interval>& intervals() const { return intervals_; }
  // How much of the set lies before `time_ns`.
  int64_t LengthBefore(int64_t time_ns) const;
  // How much of `time` is covered, up to the last moment in it at which one of the given stretches
  // ended. Those are taken unmerged: threads that queue for their replays make one long stretch.
  int64_t LengthEndingIn(Interval time) const;

 private:
  std::vector<Interval> intervals_;
  std::vector<int64_t> lengths_before_ = {0};
  std::vector<int64_t> given_ends_;  // Sorted.
};

// The profiler's own time inside the program's calls and ranges.
//
// A replay holds up every thread that uses CUDA, and those that wait for one, so it counts against
// the whole process. A call or range that ended during it was evidently not held, and keeps its
// time.
class ProfilerTime {
 public:
  explicit ProfilerTime(const Trace& trace);

  // Includes the wait for earlier work and the kernel's own run: a launch waits for neither.
  int64_t In(const Call& call) const;
  // Leaves those two in, since the program would have waited for them somewhere.
  int64_t In(const Range& range) const;

  // What In(range) takes out.
  const IntervalSet& PausesOf(uint32_t process) const { return pauses_[process]; }

 private:
  const Trace& trace_;
  std::vector<IntervalSet> pauses_;
  std::vector<IntervalSet> call_delays_;
};

}  // namespace klt::viewer
