#pragma once

#include <cstdint>
#include <string>

namespace klt::viewer {

// "l2_cache_size" for CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE; the number, for one newer than CUDA 13.0.
std::string AttributeName(uint32_t attribute);

}  // namespace klt::viewer
