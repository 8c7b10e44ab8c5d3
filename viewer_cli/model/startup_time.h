#pragma once

#include <cstdint>
#include <vector>

#include "viewer_cli/model/profiler_time.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

// CUDA's start-up, which hides in whichever call first needs it. The profiler's own time during it
// is left out.
class StartupTime {
 public:
  StartupTime(const Trace& trace, const ProfilerTime& profiler);

  int64_t In(const Call& call) const { return by_thread_[call.thread].LengthIn(call.time); }
  // Also what lay in no recorded call.
  int64_t total_ns() const { return total_ns_; }

 private:
  std::vector<IntervalSet> by_thread_;
  int64_t total_ns_ = 0;
};

}  // namespace klt::viewer
