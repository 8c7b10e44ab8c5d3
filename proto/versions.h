// NVIDIA's version numbers as people write them.
#pragma once

#include <cstdint>
#include <string>

namespace klt {

// From cuDriverGetVersion: 12080 is "12.8".
inline std::string CudaVersionText(uint32_t version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

// From cuptiGetVersion, which counted up by ones until CUDA 13.
inline std::string CuptiVersionText(uint32_t version) {
  if (version >= 130000) {
    return std::to_string(version / 10000) + "." + std::to_string(version % 10000 / 100);
  }
  if (version >= 27) return "12.9";
  if (version >= 20) return "12." + std::to_string(version - 18);
  return version == 19 ? "12.0" : "11 or older";
}

}  // namespace klt
