#pragma once

#include <functional>
#include <vector>

#include "cupti_agent/cupti/cuda_access.h"
#include "proto/record_options.h"

namespace klt::agent {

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
  void EnableGpuWork();
  void EnableSelectedCalls();

  const CudaAccess& cuda_;
  const TraceOptions options_;
  std::vector<std::function<void()>> undo_;
};

}  // namespace klt::agent
