#pragma once

#include <initializer_list>
#include <string_view>

namespace klt::viewer {

// "Malloc" of cudaMalloc, and of hipMalloc in a trace imported from an AMD GPU. Empty for a name
// that is no call of CUDA or HIP.
inline std::string_view WithoutApiPrefix(std::string_view call) {
  for (const std::string_view prefix : {"cuda", "cu", "hipExt", "hipDrv", "hip"}) {
    if (call.starts_with(prefix)) return call.substr(prefix.size());
  }
  return "";
}

// Of a kernel, a graph or a host function.
inline bool IsLaunchCall(std::string_view call) { return call.find("Launch") != call.npos; }

}  // namespace klt::viewer
