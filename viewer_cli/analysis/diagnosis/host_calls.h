// The CUDA calls of a trace, by what they mean for an idle GPU.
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
  std::span<const Call* const> OfProcess(uint32_t process) const { return by_process_[process]; }
  std::span<const Call* const> OfThreadDuring(uint32_t thread, Interval time) const;

 private:
  const Trace& trace_;
  std::vector<Role> roles_;  // By text.
  std::vector<std::vector<const Call*>> by_process_;
  std::vector<std::vector<const Call*>> by_thread_;
};

}  // namespace klt::viewer::diagnosis
