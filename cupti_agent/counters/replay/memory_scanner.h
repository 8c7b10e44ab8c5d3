#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "cupti_agent/counters/replay/device_buffer.h"
#include "cupti_agent/counters/replay/own_kernel.h"

namespace klt::agent {

// The layout is that of the scanner's kernel.
struct Extent {
  CUdeviceptr start = 0;
  CUdeviceptr end = 0;

  size_t bytes() const { return end - start; }
};

// Reads device memory on the GPU, at the speed of a copy. Everything but the destructor throws
// Failure.
class MemoryScanner {
 public:
  // The hash of a piece whose bytes are all 0.
  static constexpr uint64_t kHashOfZeros = 0;

  struct Result {
    std::vector<uint64_t> hashes{};    // One for each piece.
    std::vector<uint8_t> is_target{};  // For each target, whether some piece points into it.
  };

  MemoryScanner(const DriverLibrary& driver, uint32_t device);

  // A block of threads reads each piece, in aligned words of 8 bytes, which may reach past
  // its ends. `targets` are in order, and do not overlap. The address just past a target counts
  // as pointing into it, unless another starts there.
  Result Scan(std::span<const Extent> pieces, std::span<const Extent> targets = {});

  void LeaveCodeToContext() { kernel_.LeaveToContext(); }

 private:
  const DriverLibrary& driver_;
  const uint32_t device_;
  OwnKernel kernel_;
  // Kept, so that undoing a run needs no new memory.
  std::optional<DeviceBuffer> buffer_;
};

}  // namespace klt::agent
