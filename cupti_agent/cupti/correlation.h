#pragma once

#include <atomic>
#include <cstdint>

namespace klt::agent {

// Widens CUPTI's 32-bit correlation ids, which wrap within hours. Ids arrive out of order, so each
// becomes the 64-bit value nearest to the highest seen. Thread-safe.
class CorrelationWidener {
 public:
  uint64_t Widen(uint32_t id) {
    if (id == 0) return 0;  // Work that no call submitted.
    const int64_t highest = highest_.load(std::memory_order_relaxed);
    int64_t wide = highest + static_cast<int32_t>(id - static_cast<uint32_t>(highest));
    if (wide < 0) wide = id;
    if (wide > highest) highest_.store(wide, std::memory_order_relaxed);
    return static_cast<uint64_t>(wide);
  }

 private:
  std::atomic<int64_t> highest_ = 0;
};

}  // namespace klt::agent
