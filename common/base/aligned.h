#pragma once

#include <cstddef>

namespace klt {

// The least multiple of `alignment` that is not below `size`.
constexpr size_t Aligned(size_t size, size_t alignment) {
  return (size + alignment - 1) / alignment * alignment;
}

}  // namespace klt
