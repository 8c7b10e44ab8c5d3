// The CUDA calls of a trace, by what they mean for an idle GPU, and what else each process did on
// the host. A lane looks only at its own process, so that many processes take linear time.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "viewer_cli/trace/trace.h"

namespace klt::viewer::diagnosis {

enum class Role : uint8_t {
  kOther,
  kLaunch,
  kCopy,
  kSync,
  kAllocate,
  kRelease,
  kLoad,
  kStartup,
  kEndContext,
};

class HostCalls {
 public:
  explicit HostCalls(const Trace& trace);

  Role RoleOf(const Call& call) const;

  // Both are by start, and leave out calls made inside another and those of Role::kOther.
  std::span<const Call* const> OfProcess(uint32_t process) const {
    return processes_[process].calls;
  }
  std::span<const Call* const> OfThreadDuring(uint32_t thread, Interval time) const;

  // By start.
  std::span<const Range* const> RangesOf(uint32_t process) const {
    return processes_[process].ranges;
  }
  const std::vector<Interval>& StartupsOf(uint32_t process) const {
    return processes_[process].startups;
  }

 private:
  struct Events {
    std::vector<const Call*> calls;
    std::vector<const Range*> ranges;
    std::vector<Interval> startups;
  };

  const Trace& trace_;
  std::vector<Role> roles_;  // By text.
  std::vector<Events> processes_;
  std::vector<std::vector<const Call*>> by_thread_;
};

}  // namespace klt::viewer::diagnosis
