#pragma once

#include <cstdint>

#include "cupti_agent/counters/replay/device_buffer.h"
#include "cupti_agent/counters/replay/own_kernel.h"

namespace klt::agent {

// Empties the L2 cache of the current context by reading a larger buffer through it. Writing one
// would leave dirty lines, whose write-backs would count as the next kernel's. L1 does not outlast
// a launch. Everything but the destructor throws Failure.
class CacheFlusher {
 public:
  CacheFlusher(const DriverLibrary& driver, uint32_t device);

  void Flush() const { kernel_.Run(blocks_, {buffer_.address()}); }

 private:
  const uint32_t blocks_;
  const OwnKernel kernel_;
  const DeviceBuffer buffer_;
};

}  // namespace klt::agent
