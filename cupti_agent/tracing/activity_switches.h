#pragma once

#include <array>
#include <functional>
#include <vector>

#include "cupti_agent/cupti/cuda_access.h"
#include "proto/record_options.h"

namespace klt::agent {

// KIND_KERNEL would run the program's kernels one at a time.
inline constexpr std::array kKindsOfGpuWork = {
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
    CUPTI_ACTIVITY_KIND_MEMSET};

// Which activity records CUPTI produces. Whatever was switched on is switched off in reverse.
class ActivitySwitches {
 public:
  ActivitySwitches(const CudaAccess& cuda, const TraceOptions& options)
      : cuda_(cuda), options_(options) {}

  // Throws Failure, with everything off again.
  void TurnOn();
  void TurnOff();

 private:
  void EnableKind(CUpti_ActivityKind kind);
  void EnableSelectedCalls();

  const CudaAccess& cuda_;
  const TraceOptions options_;
  std::vector<std::function<void()>> undo_;
};

}  // namespace klt::agent
