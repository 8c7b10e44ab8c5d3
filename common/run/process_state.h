// What procfs says of a process on this host.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

namespace klt {

struct ProcessState {
  pid_t parent = 0;
  uint64_t start_ticks = 0;  // Tells it from a later process with the same id.
};

// Nothing for a process that has ended, even if it has not been waited for.
std::optional<ProcessState> StateOfProcess(pid_t pid);

// Containers share a host's clock and files, but each may count its processes by itself.
uint64_t PidNamespace();

}  // namespace klt
