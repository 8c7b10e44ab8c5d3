#pragma once

#include <cstdint>

#include "cupti_host/driver_library.h"

namespace klt::agent {

// Where copies of the current context's memory would fit. The driver tells only what all programs
// together use of the GPU, so this errs on the safe side.
struct SaveRoom {
  static SaveRoom Of(const DriverLibrary& driver);

  // On the GPU, or with little enough in host memory to be quick.
  bool FitsQuickly(int copies) const;
  // Without running the host out of memory.
  bool FitsAtAll() const;

  uint64_t used_bytes = 0;
  uint64_t free_bytes = 0;
  uint64_t host_bytes = 0;
};

}  // namespace klt::agent
