// CUDA's runtime frees its state in an exit handler, and a thread that calls it afterwards crashes.
// The agent makes the exit longer, and must not make that more likely. So threads that are at work
// as the process exits are held in their next CUDA call.
#pragma once

namespace klt::agent {

// Whether CUPTI is attached to this process. It stays so after a recording, until it shuts down.
void NoteCuptiAttached(bool is_attached);
bool IsCuptiAttached();

// Needs the subscriber slot, and gives it back. A later exit handler may wait for one of the
// threads, so they go on after 2 seconds.
void HoldBusyThreadsAtExit() noexcept;

}  // namespace klt::agent
