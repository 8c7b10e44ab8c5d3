#pragma once

#include <algorithm>
#include <utility>

#include "cupti_agent/python/frame_walker.h"
#include "cupti_agent/python/stack_table.h"

namespace klt::agent {

// Reads the Python stacks of a process's threads while they run. Not thread-safe.
class PythonProbe {
 public:
  PythonProbe(const Interpreter& interpreter, pid_t process, size_t most_bytes)
      : walker_(interpreter, Memory::Checked(process)), stacks_(walker_, nullptr, most_bytes) {}

  const Interpreter& interpreter() const { return walker_.interpreter(); }
  Memory& memory() { return walker_.memory(); }

  // Kept from one reading of a thread to the next.
  struct History {
    Address outermost = 0;
    int failures = 0;  // In a row.

    // A thread can be preempted with its frames half changed. A later sample then takes the place
    // of this one.
    bool is_passing_failure() const { return failures > 0 && !is_lasting_failure(); }
    bool is_lasting_failure() const { return failures >= 5; }
  };

  // Null if the thread runs no Python code, or after a failure.
  //
  // The thread may return from a frame, and call something else, while its frames are read. The
  // chain then leads nowhere, or ends too early. So a new outermost frame must be seen twice.
  PythonStack StackOf(Address thread, History& history) {
    constexpr int kAttempts = 16;
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const std::span<const Frame> frames = walker_.Walk(thread);
      if (memory().has_failed()) continue;
      const Address last = frames.empty() ? 0 : frames.back().address;
      if (std::exchange(history.outermost, last) != last) continue;
      history.failures = 0;
      return stacks_.StackOf(frames);
    }
    ++history.failures;
    memory().Refresh();
    return nullptr;
  }

  bool IsInWorkerLoop(Address thread) {
    return std::ranges::any_of(
        walker_.Walk(thread), [](const Frame& frame) { return frame.Is(Code::Role::kWorkerLoop); });
  }

 private:
  FrameWalker walker_;
  StackTable stacks_;
};

}  // namespace klt::agent
