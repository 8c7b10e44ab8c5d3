#pragma once

#include <cstdint>

#include "cupti_host/driver_library.h"

namespace klt::agent {

// Empties the L2 cache of the current context by reading a larger buffer through it. Writing one
// would leave dirty lines, whose write-backs would count as the next kernel's. L1 does not outlast
// a launch. Everything but the destructor throws Failure.
class CacheFlusher {
 public:
  CacheFlusher(const DriverLibrary& driver, uint32_t device);
  ~CacheFlusher();
  CacheFlusher(const CacheFlusher&) = delete;
  CacheFlusher& operator=(const CacheFlusher&) = delete;

  void Flush();

 private:
  const DriverLibrary& driver_;
  uint32_t blocks_ = 0;
  CUmodule module_ = nullptr;
  CUfunction function_ = nullptr;
  CUdeviceptr buffer_ = 0;
};

}  // namespace klt::agent
