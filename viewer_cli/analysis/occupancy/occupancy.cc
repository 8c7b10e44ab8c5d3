#include "viewer_cli/analysis/occupancy/occupancy.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <climits>

#include "viewer_cli/analysis/metrics/device_attributes.h"
#include "viewer_cli/analysis/occupancy/sm_limits.h"

#if __has_include(<cuda_occupancy.h>)
#include <cuda_occupancy.h>
#endif

namespace klt::viewer {

std::string_view LimiterName(Limiter limiter) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"warps", "registers", "shared memory", "block slots", "barriers"});
  return kNames[static_cast<size_t>(limiter)];
}

#if __has_include(<cuda_occupancy.h>)

namespace {

// The toolkit computes in int. This is beyond every limit, and far from overflow.
constexpr uint32_t kFarTooMuch = 1 << 28;
constexpr uint32_t kFarTooMany = 4096;

int ThreadsOf(const LaunchShape& shape) {
  return static_cast<int>(std::min<double>(SizeOf(shape.block), kFarTooMany));
}

std::optional<cudaOccResult> AskToolkit(const LaunchShape& shape, const SmLimits& limits,
                                        uint32_t config_bytes, uint32_t barriers) {
  cudaOccDeviceProp device;
  device.computeMajor = limits.major;
  device.computeMinor = limits.minor;
  device.maxThreadsPerBlock = kMaxThreadsPerBlock;
  device.maxThreadsPerMultiprocessor = static_cast<int>(limits.threads);
  device.regsPerBlock = static_cast<int>(limits.registers_per_block);
  device.regsPerMultiprocessor = static_cast<int>(limits.registers);
  device.warpSize = kWarpSize;
  device.sharedMemPerBlock = limits.shared_bytes_per_block;
  device.sharedMemPerBlockOptin = limits.shared_bytes_per_block;
  device.sharedMemPerMultiprocessor = config_bytes;
  device.reservedSharedMemPerBlock = limits.driver_shared_bytes;
  device.numSms = 1;

  cudaOccFuncAttributes kernel;
  kernel.maxThreadsPerBlock = INT_MAX;
  kernel.numRegs = static_cast<int>(std::min(shape.registers_per_thread, kFarTooMany));
  kernel.sharedSizeBytes = std::min(shape.static_shared_bytes, kFarTooMuch);
  kernel.numBlockBarriers = static_cast<int>(std::min(barriers, kFarTooMany));

  const cudaOccDeviceState no_preference;
  cudaOccResult result{};
  const cudaOccError error = cudaOccMaxActiveBlocksPerMultiprocessor(
      &result, &device, &kernel, &no_preference, ThreadsOf(shape),
      std::min(shape.dynamic_shared_bytes, kFarTooMuch));
  return error == CUDA_OCC_SUCCESS ? std::optional(result) : std::nullopt;
}

std::optional<uint32_t> Limit(int blocks) {
  return blocks == INT_MAX ? std::nullopt : std::optional<uint32_t>(blocks);
}

// `roomiest` is the result with all of the SM's shared memory.
std::vector<Limiter> LimitersOf(const Occupancy& occupancy, const cudaOccResult& roomiest) {
  const uint32_t blocks = occupancy.blocks_per_sm;
  std::vector<Limiter> limiters;
  if (occupancy.by_warps == blocks) limiters.push_back(Limiter::kWarps);
  if (occupancy.by_registers == blocks) limiters.push_back(Limiter::kRegisters);
  // The driver sets aside little more than the blocks need, which can pass for a tie.
  if (Limit(roomiest.blockLimitSharedMem) == blocks ||
      Limit(roomiest.activeBlocksPerMultiprocessor) > blocks) {
    limiters.push_back(Limiter::kSharedMemory);
  }
  if (occupancy.by_blocks == blocks) {
    limiters.push_back(Limiter::kBlocks);
  } else if (occupancy.by_barriers == blocks) {
    limiters.push_back(Limiter::kBarriers);
  }
  return limiters;
}

}  // namespace

absl::StatusOr<Occupancy> CalculateOccupancy(const LaunchShape& shape, const DeviceInfo& device,
                                             uint32_t barriers) {
  const absl::StatusOr<SmLimits> limits = SmLimitsOf(device);
  if (!limits.ok()) return limits.status();
  if (ThreadsOf(shape) == 0) return absl::NotFoundError("the block size was not recorded.");
  const std::optional<cudaOccResult> roomiest =
      AskToolkit(shape, *limits, limits->shared_bytes, barriers);
  if (!roomiest) {
    return absl::UnimplementedError(absl::StrCat(
        "the CUDA toolkit that this kernelight was built with does not know compute capability ",
        limits->major, ".", limits->minor, ". Build with a newer one."));
  }
  std::optional<cudaOccResult> as_configured;
  if (shape.shared_config_bytes >= std::max<size_t>(roomiest->allocatedSharedMemPerBlock, 1)) {
    as_configured = AskToolkit(shape, *limits, shape.shared_config_bytes, barriers);
  }
  const cudaOccResult result = as_configured.value_or(*roomiest);
  const uint32_t warps_per_block = (ThreadsOf(shape) + kWarpSize - 1) / kWarpSize;

  Occupancy occupancy{
      .by_warps = static_cast<uint32_t>(result.blockLimitWarps),
      .by_blocks = static_cast<uint32_t>(result.blockLimitBlocks),
      .by_registers = Limit(result.blockLimitRegs),
      .by_shared_memory = Limit(result.blockLimitSharedMem),
      .blocks_per_sm = static_cast<uint32_t>(result.activeBlocksPerMultiprocessor),
      .max_warps_per_sm = limits->threads / kWarpSize,
      .allocated_registers_per_thread =
          result.allocatedRegistersPerBlock / (warps_per_block * kWarpSize),
      .allocated_shared_bytes = result.allocatedSharedMemPerBlock,
      .driver_shared_bytes = limits->driver_shared_bytes,
      .shared_config_bytes = as_configured ? shape.shared_config_bytes : limits->shared_bytes,
      .is_shared_config_assumed = !as_configured};
  // Barriers are rationed from Hopper on. Nsight Compute caps their limit at the block slots.
  if (limits->major >= 9) {
    occupancy.by_barriers = std::min(result.blockLimitBarriers, result.blockLimitBlocks);
  }
  occupancy.limiters = LimitersOf(occupancy, *roomiest);
  occupancy.warps_per_sm = occupancy.blocks_per_sm * warps_per_block;
  occupancy.percent = 100.0 * occupancy.warps_per_sm / occupancy.max_warps_per_sm;
  const double wave = static_cast<double>(AttributeOf(device, Attribute::kSmCount).value_or(0)) *
                      occupancy.blocks_per_sm;
  if (wave > 0 && SizeOf(shape.grid) > 0) occupancy.waves = SizeOf(shape.grid) / wave;
  return occupancy;
}

#else

absl::StatusOr<Occupancy> CalculateOccupancy(const LaunchShape&, const DeviceInfo&, uint32_t) {
  return absl::UnimplementedError(
      "this kernelight was built without the CUDA toolkit, whose cuda_occupancy.h calculates "
      "occupancy. Install CUDA 13.0 or later with CUPTI, and build again.");
}

#endif

}  // namespace klt::viewer
