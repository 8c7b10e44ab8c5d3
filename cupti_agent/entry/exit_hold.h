// CUDA's runtime frees its state as the process exits, and a thread that calls it afterwards
// crashes. The agent makes the exit longer, so it must not leave such threads to chance.
#pragma once

#include <cstdint>

namespace klt::agent {

// Whether CUPTI is attached to this process. It stays so after a recording, until it shuts down.
void NoteCuptiAttached(bool is_attached);
bool IsCuptiAttached();

// Before the recording ends, so that its last calls can tell whether other threads are at work.
void NoteExitBegins(uint32_t exiting_thread);
void NoteRecordedCall(uint32_t thread, int64_t end_ns);

// Holds the threads that are at work in their next CUDA call. Needs the subscriber slot, and gives
// it back. A later exit handler may wait for one of the threads, so they go on after 2 seconds.
//
// That misses a thread which waits for a core or for the driver meanwhile, and all of them if CUPTI
// is still attaching. So if any was at work, threads are also held where they crash, for 5 seconds,
// after which the crash takes its course. Other programs get no signal handler.
void HoldBusyThreadsAtExit(bool is_cupti_attaching) noexcept;

}  // namespace klt::agent
