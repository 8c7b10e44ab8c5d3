#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "cupti_agent/counters/replay/device_buffer.h"
#include "cupti_agent/counters/replay/memory_scanner.h"

namespace klt::agent {

// Copies of pieces of device memory: on the GPU as far as it has room, and then in host memory.
// Pieces of zeros take no room. Destroying it never waits for the GPU.
class SavedPieces {
 public:
  // Throws NotRepeatable for want of room, or another Failure.
  SavedPieces(const DriverLibrary& driver, uint32_t device, std::span<const Extent> pieces,
              std::span<const uint64_t> hashes);

  // Throws Failure.
  void Restore(size_t piece) const;

 private:
  struct Copy {
    Extent original{};
    CUdeviceptr saved_at = 0;  // 0 for zeros.
  };
  struct Unmapper {
    size_t bytes;
    void operator()(void* memory) const;
  };

  // Where the next copy goes.
  CUdeviceptr Place(size_t bytes);
  void TakeHostBlock();

  const DriverLibrary& driver_;
  std::optional<DeviceBuffer> on_device_;
  std::vector<std::unique_ptr<void, Unmapper>> host_blocks_;
  Extent room_;  // What is left of the latest of those.
  std::vector<Copy> copies_;
};

}  // namespace klt::agent
