#pragma once

#include <cstdint>
#include <vector>

#include "cupti_agent/counters/selection/launch.h"

namespace klt::agent {

// A copy of a launch, which can be made again. Everything throws Failure.
class Relaunch {
 public:
  // Loads the kernel's code, and with it the variables, if the launch has not yet done so.
  Relaunch(const DriverLibrary& driver, const Launch& launch);

  CUfunction loaded_function() const { return loaded_function_; }
  // Each 8 bytes of the arguments that start at a multiple of `alignment`.
  std::vector<CUdeviceptr> ArgumentWords(size_t alignment) const;

  // Waits for it.
  void Run();

 private:
  void CopyArguments(const Launch& launch);

  const DriverLibrary& driver_;
  CUfunction function_;
  CUfunction loaded_function_;
  CUlaunchConfig config_{};
  std::vector<CUlaunchAttribute> attributes_;
  std::vector<char> arguments_;
  std::vector<size_t> offsets_;  // Of each argument; empty if they came as one buffer.
};

}  // namespace klt::agent
