// The recording must end before CUDA and CUPTI tear themselves down. Exit handlers run newest
// first, and theirs are registered as their parts are first used, so ours is registered again and
// again.
#pragma once

#include <mutex>

namespace klt::agent {

// Makes the agent's exit handler run before those registered so far.
void RenewExitHandler();
// Held across fork. A renewal takes a lock of glibc's that fork leaves held, and that exit needs.
std::mutex& ExitHandlerMutex();

// Setting counters up takes up to a second and registers handlers all the while, so no renewal
// comes in time for another thread's exit. From here on, a watched thread renews the handler as it
// calls exit. The trace then ends before the program's own exit handlers run.
void RenewExitHandlerAtExit();
void WatchThisThreadsExit();

}  // namespace klt::agent
