// The steps that a program marks through the C API, as the NVTX range that they become.
#pragma once

#include <string_view>

#include "cupti_agent/tracing/nvtx_recorder.h"

namespace klt::agent {

inline constexpr std::string_view kMarkedStep = "step@Kernelight";

inline void MarkStep(bool begins) {
  constexpr size_t kAt = kMarkedStep.find('@');
  // Not a static, whose guard a fork could leave held.
  const uint32_t domain = NvtxRecorder::Names().Register(kMarkedStep.substr(kAt + 1));
  NvtxRecorder& nvtx = NvtxRecorder::Get();
  begins ? nvtx.Push(domain, kMarkedStep.substr(0, kAt)) : nvtx.Pop(domain);
}

}  // namespace klt::agent
