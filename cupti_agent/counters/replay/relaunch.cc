#include "cupti_agent/counters/replay/relaunch.h"

#include <algorithm>
#include <cstring>
#include <span>

namespace klt::agent {

Relaunch::Relaunch(const DriverLibrary& driver, const Launch& launch)
    : driver_(driver),
      launch_(launch),
      symbol_(launch.symbol),
      loaded_function_(FunctionOf(driver, launch)) {
  driver.Check(driver.FuncLoad(loaded_function_), "load the kernel");
  CopyArguments(launch);
  CopyAttributes(launch);
  config_ = {launch.grid[0],
             launch.grid[1],
             launch.grid[2],
             launch.block[0],
             launch.block[1],
             launch.block[2],
             launch.dynamic_shared_bytes,
             launch.stream,
             attributes_.data(),
             static_cast<unsigned>(attributes_.size())};
  argument_bytes_ = arguments_.size();
  buffer_ = {CU_LAUNCH_PARAM_BUFFER_POINTER, arguments_.data(), CU_LAUNCH_PARAM_BUFFER_SIZE,
             &argument_bytes_, CU_LAUNCH_PARAM_END};
  launch_.symbol = symbol_;
  launch_.arguments = pointers_.empty() ? nullptr : pointers_.data();
  launch_.extra = pointers_.empty() && argument_bytes_ > 0 ? buffer_.data() : nullptr;
  launch_.config = &config_;
  launch_.is_cooperative = false;  // That is among the attributes now.
}

void Relaunch::CopyAttributes(const Launch& launch) {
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
    std::vector<size_t> offsets;
    size_t offset = 0;
    size_t bytes = 0;
    CUresult result = CUDA_SUCCESS;
    while ((result = driver_.FuncGetParamInfo(loaded_function_, offsets.size(), &offset, &bytes)) ==
           CUDA_SUCCESS) {
      if (launch.arguments[offsets.size()] == nullptr) break;  // The driver will refuse it.
      arguments_.resize(offset + bytes);
      std::memcpy(arguments_.data() + offset, launch.arguments[offsets.size()], bytes);
      offsets.push_back(offset);
    }
    // That is the answer past the last one.
    if (result != CUDA_ERROR_INVALID_VALUE) driver_.Check(result, "list the kernel's parameters");
    for (const size_t each : offsets) pointers_.push_back(arguments_.data() + each);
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

std::vector<int32_t> Relaunch::ArgumentIntegers() const {
  std::vector<int32_t> integers(arguments_.size() / sizeof(int32_t));
  std::copy_n(arguments_.begin(), integers.size() * sizeof(int32_t),
              reinterpret_cast<char*>(integers.data()));
  return integers;
}

CUresult Relaunch::Submit(CUstream stream) const {
  CUlaunchConfig config = config_;
  config.hStream = stream;
  return driver_.LaunchKernelEx(&config, launch_.function, launch_.arguments, launch_.extra);
}

}  // namespace klt::agent
