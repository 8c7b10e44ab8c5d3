#pragma once

#include <cstdint>
#include <vector>

#include "viewer_cli/model/intervals.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

// When a process was held up.
class Pauses : public IntervalSet {
 public:
  explicit Pauses(const std::vector<Interval>& intervals);

  // How much of `time` is covered, up to the last moment in it at which one of the given stretches
  // ended. Those are taken unmerged: threads that queue for their replays make one long stretch.
  int64_t LengthEndingIn(Interval time) const {
    return given_ends_.empty() || time.start_ns >= given_ends_.back() ? 0 : Search(time);
  }

 private:
  int64_t Search(Interval time) const;

  std::vector<int64_t> given_ends_;  // Sorted.
};

// The profiler's own time inside the program's calls and ranges.
//
// A replay holds up every thread that uses CUDA, and those that wait for one, so it counts against
// the whole process. A call or range that ended during it was evidently not held, and keeps its
// time. The wait before a graph's upload holds up only its own thread.
class ProfilerTime {
 public:
  explicit ProfilerTime(const Trace& trace);

  // Includes the wait for earlier work and the kernel's own run: a launch waits for neither.
  int64_t In(const Call& call) const {
    return call_delays_[delays_of_thread_[call.thread]].LengthEndingIn(call.time);
  }
  // Leaves those two in, since the program would have waited for them somewhere.
  int64_t In(const Range& range) const {
    return pauses_[trace_.threads[range.thread].process].LengthEndingIn(range.time);
  }

  // What In(range) takes out.
  const Pauses& PausesOf(uint32_t process) const { return pauses_[process]; }

 private:
  const Trace& trace_;
  std::vector<Pauses> pauses_;
  std::vector<Pauses> call_delays_;  // By process, and then for threads that have more.
  std::vector<uint32_t> delays_of_thread_;
};

}  // namespace klt::viewer
