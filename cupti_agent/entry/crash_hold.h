// The hold of exit_hold.h misses a thread that waits for a core or for the driver meanwhile, and
// all threads if CUPTI is still attaching. Those are held where they crash, so that the exit can
// end.
#pragma once

#include <cstdint>

namespace klt::agent {

// Thread-safe, and cheap enough for every call.
void NoteCallOfThread(uint32_t thread, int64_t time_ns);

struct CrashHold {
  uint32_t exiting_thread;
  int64_t exit_began_ns;
  bool holds_every_thread;  // Otherwise only those with a call in the second before, or since.
};

// Handles SIGSEGV from here on, unless no thread is to be held or the program has a handler, which
// may recover from faults. After 5 seconds the crash takes its course.
void HoldCrashingThreads(CrashHold hold) noexcept;

}  // namespace klt::agent
