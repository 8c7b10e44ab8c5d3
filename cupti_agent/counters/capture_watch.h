#pragma once

#include <atomic>

#include "cupti_agent/cupti/cuda_access.h"
#include "cupti_agent/cupti/subscription.h"

namespace klt::agent {

// Follows the program's stream captures. Synchronising a context breaks them, and a captured launch
// runs nothing: it adds a node to a graph. Thread-safe.
class CaptureWatch {
 public:
  // Handlers that are added later see a capture as open from the start of the call that begins it.
  CaptureWatch(const CudaAccess& cuda, Subscription& subscription);

  bool IsAnyOpen() const { return open_captures_ > 0; }
  bool IsCapturing(CUstream stream) const;

 private:
  const DriverLibrary& driver_;
  std::atomic<int> open_captures_ = 0;
};

}  // namespace klt::agent
