#pragma once

#include <cstdint>
#include <memory>

#include "cupti_agent/counters/profilers/range_profiler.h"
#include "cupti_agent/cupti/cuda_access.h"

namespace klt::agent {

// Counts what a launch does outside the GPU's linear memory, however it got there. printf shows
// too, since its buffer is in host memory.
//
// It is one pass over a user range. Unlike a pass over single kernels, that leaves the kernel's
// code and record as they are, and lets later launches run beside it.
//
// No other collector may be enabled from Start to Finish, and both need an idle context. Everything
// throws Failure.
class AccessProbe {
 public:
  AccessProbe(const CudaAccess& cuda, CUcontext context, uint32_t device);

  void Start();
  // Throws NotRepeatable if there was such an access.
  void Finish();
  void Abandon() { profiler_->Disable(); }

 private:
  std::unique_ptr<RangeProfiler> profiler_;
  RangeProfiler::Progress pass_;
};

}  // namespace klt::agent
