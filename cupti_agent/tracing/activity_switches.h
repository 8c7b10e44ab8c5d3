#pragma once

#include <functional>
#include <vector>

#include "cupti_agent/cupti/cuda_access.h"

namespace klt::agent {

// Which activity records CUPTI produces. Whatever was switched on is switched off in reverse.
class ActivitySwitches {
 public:
  explicit ActivitySwitches(const CudaAccess& cuda) : cuda_(cuda) {}

  // Throws Failure, with everything off again.
  void TurnOn();
  void TurnOff();

 private:
  void EnableKind(CUpti_ActivityKind kind);
  void EnableSelectedCalls();

  const CudaAccess& cuda_;
  std::vector<std::function<void()>> undo_;
};

}  // namespace klt::agent
