#pragma once

#include <sys/types.h>

#include <cstdint>
#include <ctime>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/private_descriptor.h"

namespace klt::agent {

// What the kernel tells anyone about a thread of this process, or about a child's main thread.
// Nothing here disturbs the thread.
class Task {
 public:
  enum class State { kRunning, kPreempted, kBlocked, kEnded };
  struct Reading {
    State state = State::kEnded;
    bool has_run = true;  // Since the last reading.
  };

  Task(pid_t process, pid_t thread);

  Reading Read(int64_t now_ns);
  // The address that a blocked thread waits on, if it waits for a lock or a condition.
  std::optional<uintptr_t> Futex();

  // The processes that a thread has started.
  static std::vector<pid_t> ChildrenOf(pid_t process, pid_t thread);

 private:
  const std::string folder_;
  clockid_t clock_ = 0;
  PrivateDescriptor stat_;
  PrivateDescriptor syscall_;
  bool has_opened_syscall_ = false;
  bool was_runnable_ = false;
  int64_t last_read_ns_ = 0;
  int64_t last_run_ns_ = 0;
  int64_t last_cpu_ns_ = -1;
};

// One of slice_kinds.h.
std::string_view NameOf(Task::State state);

}  // namespace klt::agent
