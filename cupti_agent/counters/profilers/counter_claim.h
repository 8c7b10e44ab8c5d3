#pragma once

#include <cstdint>

#include "cupti_host/driver_library.h"

namespace klt::agent {

// Keeps the agents of other processes from a GPU's counters. If two processes ask the driver for
// them at the same moment, as the ranks of a job do, it may refuse both. A replay also lets go of
// them between its collectors, when another process could take them.
//
// A process's own claims on a GPU do not exclude each other, and end with the first that does.
class CounterClaim {
 public:
  // Throws Failure if another process has one.
  CounterClaim(const DriverLibrary& driver, uint32_t device);
  ~CounterClaim();
  CounterClaim(const CounterClaim&) = delete;
  CounterClaim& operator=(const CounterClaim&) = delete;

 private:
  const int64_t byte_;
};

}  // namespace klt::agent
