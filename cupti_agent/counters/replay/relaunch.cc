#include "cupti_agent/counters/replay/relaunch.h"

#include <array>
#include <cstring>
#include <span>

namespace klt::agent {

Relaunch::Relaunch(const DriverLibrary& driver, const Launch& launch)
    : driver_(driver), function_(launch.function), loaded_function_(FunctionOf(driver, launch)) {
  driver.Check(driver.FuncLoad(loaded_function_), "load the kernel");
  CopyArguments(launch);
  config_.gridDimX = launch.grid[0];
  config_.gridDimY = launch.grid[1];
  config_.gridDimZ = launch.grid[2];
  config_.blockDimX = launch.block[0];
  config_.blockDimY = launch.block[1];
  config_.blockDimZ = launch.block[2];
  config_.sharedMemBytes = launch.dynamic_shared_bytes;
  config_.hStream = launch.stream;
  if (launch.is_cooperative) {
    attributes_.emplace_back().id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
    attributes_.back().value.cooperative = 1;
  }
  if (launch.config == nullptr || launch.config->attrs == nullptr) return;
  for (const CUlaunchAttribute& each : std::span(launch.config->attrs, launch.config->numAttrs)) {
    // The program's own launch has recorded these.
    if (each.id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT &&
        each.id != CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT) {
      attributes_.push_back(each);
    }
  }
}

void Relaunch::CopyArguments(const Launch& launch) {
  if (launch.arguments != nullptr) {
    size_t offset = 0;
    size_t bytes = 0;
    CUresult result = CUDA_SUCCESS;
    while ((result = driver_.FuncGetParamInfo(loaded_function_, offsets_.size(), &offset,
                                              &bytes)) == CUDA_SUCCESS) {
      if (launch.arguments[offsets_.size()] == nullptr) break;  // The driver will refuse it.
      arguments_.resize(offset + bytes);
      std::memcpy(arguments_.data() + offset, launch.arguments[offsets_.size()], bytes);
      offsets_.push_back(offset);
    }
    // That is the answer past the last one.
    if (result != CUDA_ERROR_INVALID_VALUE) driver_.Check(result, "list the kernel's parameters");
    return;
  }
  const char* buffer = nullptr;
  const size_t* bytes = nullptr;
  for (void** entry = launch.extra; entry != nullptr && *entry != CU_LAUNCH_PARAM_END; entry += 2) {
    if (*entry == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = static_cast<const char*>(entry[1]);
    if (*entry == CU_LAUNCH_PARAM_BUFFER_SIZE) bytes = static_cast<const size_t*>(entry[1]);
  }
  if (buffer != nullptr && bytes != nullptr) arguments_.assign(buffer, buffer + *bytes);
}

std::vector<CUdeviceptr> Relaunch::ArgumentWords(size_t alignment) const {
  std::vector<CUdeviceptr> words;
  for (size_t offset = 0; offset + sizeof(CUdeviceptr) <= arguments_.size(); offset += alignment) {
    std::memcpy(&words.emplace_back(), &arguments_[offset], sizeof(CUdeviceptr));
  }
  return words;
}

void Relaunch::Run() {
  config_.attrs = attributes_.data();
  config_.numAttrs = attributes_.size();
  std::vector<void*> pointers;
  pointers.reserve(offsets_.size());
  for (const size_t offset : offsets_) pointers.push_back(arguments_.data() + offset);
  size_t bytes = arguments_.size();
  std::array<void*, 5> buffer = {CU_LAUNCH_PARAM_BUFFER_POINTER, arguments_.data(),
                                 CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_END};
  const bool is_buffer = offsets_.empty() && bytes > 0;
  driver_.Check(
      driver_.LaunchKernelEx(&config_, function_, pointers.empty() ? nullptr : pointers.data(),
                             is_buffer ? buffer.data() : nullptr),
      "launch the kernel again");
  driver_.Check(driver_.CtxSynchronize(), "run the kernel");
}

}  // namespace klt::agent
