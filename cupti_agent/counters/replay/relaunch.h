#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "cupti_agent/counters/selection/launch.h"

namespace klt::agent {

// A copy of a launch, which can be made again. The constructor throws Failure.
class Relaunch {
 public:
  // Loads the kernel's code, and with it the variables, if the launch has not yet done so.
  Relaunch(const DriverLibrary& driver, const Launch& launch);
  Relaunch(const Relaunch&) = delete;
  Relaunch& operator=(const Relaunch&) = delete;

  // It points into this object, and always has a config.
  const Launch& launch() const { return launch_; }
  CUfunction loaded_function() const { return loaded_function_; }
  // Each 8 bytes of the arguments that start at a multiple of `alignment`.
  std::vector<CUdeviceptr> ArgumentWords(size_t alignment) const;
  // Each aligned 4 bytes.
  std::vector<int32_t> ArgumentIntegers() const;

  CUresult Submit(CUstream stream) const;
  CUresult Submit() const { return Submit(launch_.stream); }

 private:
  void CopyArguments(const Launch& launch);
  void CopyAttributes(const Launch& launch);

  const DriverLibrary& driver_;
  Launch launch_;
  const std::string symbol_;
  CUfunction loaded_function_;
  CUlaunchConfig config_{};
  std::vector<CUlaunchAttribute> attributes_;
  std::vector<char> arguments_;
  std::vector<void*> pointers_;  // To each argument; empty if they came as one buffer.
  size_t argument_bytes_ = 0;
  std::array<void*, 5> buffer_{};
};

}  // namespace klt::agent
