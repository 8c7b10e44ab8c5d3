// How occupancy would change with one of a launch's figures, the others staying as they are.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "proto/events.h"

namespace klt::viewer {

enum class Resource : uint8_t { kBlockSize, kRegisters, kSharedBytes };

struct CurvePoint {
  uint32_t value = 0;
  double percent = 0;
};

struct OccupancyCurve {
  Resource resource = Resource::kBlockSize;
  std::vector<CurvePoint> points{};  // At every step in which the GPU hands the resource out.
  CurvePoint current{};
  // For the block size, the nearest with the highest occupancy. For the others, the most with which
  // occupancy is higher than now. Absent if no value gives more.
  std::optional<CurvePoint> better{};
};

// Nothing where CalculateOccupancy fails.
std::optional<OccupancyCurve> CurveOver(Resource resource, LaunchShape shape,
                                        const DeviceInfo& device, uint32_t barriers = 1);

}  // namespace klt::viewer
