#pragma once

#include <cstdint>
#include <optional>

#include "proto/events.h"

namespace klt::viewer {

// Values of CUDA's CUdevice_attribute. The viewer builds without the toolkit, and traces store
// them.
enum class Attribute : uint32_t {
  kRegistersPerBlock = 12,
  kSmKilohertz = 13,
  kSmCount = 16,
  kMemoryKilohertz = 36,
  kL2Bytes = 38,
  kMaxThreadsPerSm = 39,
  kComputeMajor = 75,
  kComputeMinor = 76,
  kSharedBytesPerSm = 81,
  kRegistersPerSm = 82,
  kOptInSharedBytesPerBlock = 97,
  kReservedSharedBytesPerBlock = 111,
};

inline std::optional<int64_t> AttributeOf(const DeviceInfo& device, Attribute attribute) {
  const auto found = device.attributes.find(static_cast<uint32_t>(attribute));
  return found == device.attributes.end() ? std::nullopt : std::optional(found->second);
}

inline void SetAttribute(DeviceInfo& device, Attribute attribute, std::optional<int64_t> value) {
  if (value) device.attributes[static_cast<uint32_t>(attribute)] = *value;
}

}  // namespace klt::viewer
