#pragma once

#include <cstdint>
#include <initializer_list>

#include "cupti_host/driver_library.h"

namespace klt::agent {

// A kernel of the agent's own in the current context, compiled from PTX by the driver. Unloading it
// waits for the context. Everything but the destructor throws Failure.
class OwnKernel {
 public:
  static constexpr uint32_t kThreads = 256;

  OwnKernel(const DriverLibrary& driver, const char* code, const char* name);
  ~OwnKernel() {
    if (module_ != nullptr) driver_.ModuleUnload(module_);
  }
  OwnKernel(const OwnKernel&) = delete;
  OwnKernel& operator=(const OwnKernel&) = delete;

  // For a context that is being destroyed, and takes no more calls.
  void LeaveToContext() { module_ = nullptr; }

  // Waits for it.
  void Run(uint32_t blocks, std::initializer_list<uint64_t> arguments) const;

 private:
  const DriverLibrary& driver_;
  CUmodule module_ = nullptr;
  CUfunction function_ = nullptr;
};

}  // namespace klt::agent
