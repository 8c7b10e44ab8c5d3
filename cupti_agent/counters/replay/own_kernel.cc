#include "cupti_agent/counters/replay/own_kernel.h"

#include <vector>

namespace klt::agent {

OwnKernel::OwnKernel(const DriverLibrary& driver, const char* code, const char* name)
    : driver_(driver) {
  driver.Check(driver.ModuleLoadData(&module_, code), "compile a kernel of the profiler's");
  const CUresult result = driver.ModuleGetFunction(&function_, module_, name);
  if (result != CUDA_SUCCESS) driver.ModuleUnload(module_);
  driver.Check(result, "load a kernel of the profiler's");
}

void OwnKernel::Run(uint32_t blocks, std::initializer_list<uint64_t> arguments) const {
  std::vector<void*> pointers;
  pointers.reserve(arguments.size());
  for (const uint64_t& each : arguments) pointers.push_back(const_cast<uint64_t*>(&each));
  driver_.Check(driver_.LaunchKernel(function_, blocks, 1, 1, kThreads, 1, 1, 0, nullptr,
                                     pointers.data(), nullptr),
                "launch a kernel of the profiler's");
  driver_.Check(driver_.CtxSynchronize(), "run a kernel of the profiler's");
}

}  // namespace klt::agent
