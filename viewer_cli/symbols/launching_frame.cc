#include "viewer_cli/symbols/launching_frame.h"

#include <array>
#include <cctype>

#include "common/base/has_any.h"
#include "common/base/kernel_name.h"

namespace klt::viewer {
namespace {

// Python's wheels put a hash before the ".so".
constexpr std::array kLibraries = {"/libkernelight.so", "/libcupti.so",  "/libcupti-",
                                   "/libcuda.so",       "/libcudart.so", "/libcudart-"};
constexpr std::array kSources = {"/cuda_runtime.h", "/include/crt/",      "/include/cccl/",
                                 "/include/cub/",   "/include/cuda/std/", "/include/thrust/",
                                 ".cudafe1.stub.c"};
constexpr std::array kFunctions = {"__device_stub_", "libcudart_static_", "__cudaLaunchKernel",
                                   "__cudart"};

// A program may have a cudaCheck of its own, but the runtime never has line numbers.
bool IsRuntimeFunction(const SourceFrame& frame) {
  if (frame.line != 0) return false;
  const std::string name = QualifiedName(frame.symbol);
  return name.starts_with("cudart::") ||
         (name.starts_with("cuda") && std::isupper(static_cast<unsigned char>(name[4])) != 0);
}

bool IsCudas(const Trace& trace, const SourceFrame& frame) {
  return HasAny(trace.modules[frame.code.module].path, kLibraries) ||
         HasAny(frame.file, kSources) || HasAny(frame.symbol, kFunctions) ||
         IsRuntimeFunction(frame);
}

// nvcc gives each kernel a host function of the same name, but not always of the same symbol: it
// wraps the lambdas among template arguments, and renames what is local to a file.
bool IsHostSideOf(std::string_view kernel, const SourceFrame& frame) {
  if (kernel.empty()) return false;
  if (!frame.symbol.starts_with("_Z")) return FunctionName(frame.symbol) == FunctionName(kernel);
  const std::string name = QualifiedName(kernel);
  const size_t arguments = name.find('<');
  if (arguments == name.npos) return Demangle(frame.symbol) == Demangle(kernel);
  return QualifiedName(frame.symbol).starts_with(name.substr(0, arguments + 1));
}

}  // namespace

std::span<const SourceFrame> LaunchingFrames(const Trace& trace, const Call& call,
                                             std::string_view kernel, Symbolizer& symbolizer) {
  const std::span<const SourceFrame> frames = symbolizer.FramesOf(call.stack);
  // A nameless frame is CUDA's only if one of CUDA's called it.
  size_t first = 0;
  for (size_t i = 0; i < frames.size(); ++i) {
    if (IsCudas(trace, frames[i])) {
      first = i + 1;
    } else if (IsHostSideOf(kernel, frames[i])) {
      return frames.subspan(i + 1);
    } else if (!frames[i].symbol.empty()) {
      break;
    }
  }
  return frames.subspan(first);
}

const SourceFrame* LaunchingLine(const Trace& trace, const Call& call, std::string_view kernel,
                                 Symbolizer& symbolizer) {
  const std::span<const SourceFrame> frames = LaunchingFrames(trace, call, kernel, symbolizer);
  return !frames.empty() && frames.front().line != 0 ? &frames.front() : nullptr;
}

}  // namespace klt::viewer
