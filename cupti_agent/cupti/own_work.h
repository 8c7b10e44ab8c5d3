#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "proto/events.h"

namespace klt::agent {

// Stretches in which a thread of the agent had a context to itself. CUPTI records that work like
// the program's, and it must not reach the trace.
class OwnWork {
 public:
  bool HasCall(const CallEvent& call) const {
    return Any(call.time.start_ns, [&](const Stretch& each) { return each.thread == call.thread; });
  }
  bool HasWork(const StreamWork& work) const {
    return Any(work.time.start_ns, [&](const Stretch& each) {
      return each.context == work.stream.context &&
             (each.programs_launch == 0 || each.programs_launch != work.correlation);
    });
  }
  bool HasAllocation(const AllocationEvent& allocation) const {
    return Any(allocation.time_ns, [](const Stretch&) { return true; });
  }

  // The GPU's clock is too rough to tell the stretch from the program's launch right beside it.
  void Begin(uint32_t context, uint32_t thread, uint64_t programs_launch, int64_t now_ns) {
    // Their records are flushed as they end, and the writer is never this far behind.
    if (stretches_.size() == kMostStretches) stretches_.erase(stretches_.begin());
    stretches_.push_back({context, thread, programs_launch, {now_ns, INT64_MAX}});
  }
  void End(int64_t now_ns) { stretches_.back().time.end_ns = now_ns; }

 private:
  struct Stretch {
    uint32_t context;
    uint32_t thread;
    uint64_t programs_launch;
    Interval time;
  };
  static constexpr size_t kMostStretches = 1024;

  template <typename Test>
  bool Any(int64_t time_ns, Test test) const {
    const auto after =
        std::partition_point(stretches_.begin(), stretches_.end(),
                             [&](const Stretch& each) { return each.time.end_ns < time_ns; });
    return after != stretches_.end() && after->time.start_ns <= time_ns && test(*after);
  }

  std::vector<Stretch> stretches_;  // In order.
};

}  // namespace klt::agent
