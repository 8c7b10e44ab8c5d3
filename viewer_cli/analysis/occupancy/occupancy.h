// Theoretical occupancy: how many of a kernel's blocks fit on one SM, and what stops more.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "proto/events.h"

namespace klt::viewer {

// The blocks of a grid, or the threads of a block. A grid's count can overflow any integer.
inline double SizeOf(const Dim3& dimensions) {
  return 1.0 * dimensions[0] * dimensions[1] * dimensions[2];
}

enum class Limiter : uint8_t { kWarps, kRegisters, kSharedMemory, kBlocks, kBarriers };

std::string_view LimiterName(Limiter limiter);

// The comments give Nsight Compute's names.
struct Occupancy {
  // The blocks that each resource alone has room for (launch__occupancy_limit_*). Absent for a
  // resource that the kernel does not use, or that this GPU does not ration.
  uint32_t by_warps = 0;
  uint32_t by_blocks = 0;
  std::optional<uint32_t> by_registers{};
  std::optional<uint32_t> by_shared_memory{};
  std::optional<uint32_t> by_barriers{};
  std::vector<Limiter> limiters{};  // Those that leave no room for one more block.

  uint32_t blocks_per_sm = 0;  // 0 if the kernel cannot be launched.
  uint32_t warps_per_sm = 0;   // sm__maximum_warps_avg_per_active_cycle
  uint32_t max_warps_per_sm = 0;
  double percent = 0;             // sm__maximum_warps_per_active_cycle_pct
  std::optional<double> waves{};  // launch__waves_per_multiprocessor; needs a grid and SMs.

  uint32_t allocated_registers_per_thread = 0;  // launch__registers_per_thread_allocated
  uint64_t allocated_shared_bytes = 0;          // launch__shared_mem_per_block_allocated
  uint64_t driver_shared_bytes = 0;             // launch__shared_mem_per_block_driver
  uint64_t shared_config_bytes = 0;             // launch__shared_mem_config_size
  // The launch's own is unknown, so it is the largest. The driver sets aside enough for the blocks
  // that fit, so of the figures above only by_shared_memory can then differ from the launch's.
  bool is_shared_config_assumed = false;
};

// Fails in a build without the toolkit, for an unknown GPU, and for a shape without a block.
// Limits that `device` lacks are those of its compute capability. A shared_config_bytes of 0 is
// unknown; pass 0 for a kernel with only replayed launches, for which CUPTI misreports it.
// Traces do not say how many named barriers a kernel uses; __syncthreads is one.
absl::StatusOr<Occupancy> CalculateOccupancy(const LaunchShape& shape, const DeviceInfo& device,
                                             uint32_t barriers = 1);

}  // namespace klt::viewer
