// What one SM has to share out among blocks.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <string>

#include "proto/events.h"

namespace klt::viewer {

inline constexpr uint32_t kWarpSize = 32;
inline constexpr uint32_t kMaxThreadsPerBlock = 1024;
inline constexpr uint32_t kMaxRegistersPerThread = 255;

struct SmLimits {
  int major = 0;
  int minor = 0;
  uint32_t threads = 0;
  uint32_t registers = 0;
  uint32_t registers_per_block = 0;
  uint32_t shared_bytes = 0;
  uint32_t shared_bytes_per_block = 0;  // For a kernel that opts in to more than 48 KiB.
  uint32_t driver_shared_bytes = 0;     // Reserved in each block.
};

// The device's recorded attributes, and for the rest those of its compute capability.
absl::StatusOr<SmLimits> SmLimitsOf(const DeviceInfo& device);

// A device known by nothing but its compute capability: "8.9", "89" or "sm_89".
absl::StatusOr<DeviceInfo> DeviceOfCapability(const std::string& text);

}  // namespace klt::viewer
