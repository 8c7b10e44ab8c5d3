#pragma once

#include <cstdint>

#include "proto/events.h"

namespace klt::agent {

// A CUPTI that is too old for the GPU records the calls and no kernel, and gives no error.
class LaunchTally {
 public:
  void AddCall(const CallEvent& call) {
    if (has_kernels_ || call.result != 0) return;
    for (const char* prefix :
         {"cudaLaunchKernel", "cuLaunchKernel", "cudaLaunchCooperative", "cuLaunchCooperative"}) {
      if (call.name.starts_with(prefix)) ++launches_;
    }
  }
  void AddKernel() { has_kernels_ = true; }

  uint64_t LaunchesWithoutAnyKernel() const { return has_kernels_ ? 0 : launches_; }

 private:
  bool has_kernels_ = false;
  uint64_t launches_ = 0;
};

}  // namespace klt::agent
