#include "viewer_cli/analysis/sections/curve_sums.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "viewer_cli/analysis/occupancy/occupancy.h"

namespace klt::viewer {

void DeriveCurveSums(const LaunchShape& shape, const DeviceInfo& device, uint32_t barriers,
                     LaunchValues& values) {
  using Change = std::function<void(uint32_t value, LaunchShape & shape, uint32_t & barriers)>;
  // The points are ncu's: from 0 to `last`, with percentages rounded down.
  const auto sum = [&](const std::string& name, const char* unit, uint32_t step, uint32_t last,
                       const Change& change) {
    Amount warps;
    Amount percent;
    for (uint32_t value = 0; value <= last; value += step) {
      LaunchShape changed = shape;
      uint32_t changed_barriers = barriers;
      change(std::max(value, 1U), changed, changed_barriers);
      const absl::StatusOr<Occupancy> point = CalculateOccupancy(changed, device, changed_barriers);
      if (!point.ok()) return;
      warps.value += point->warps_per_sm;
      percent.value += std::floor(point->percent);
    }
    values.Set("launch__occupancy_per_" + name, "", warps);
    values.Set("derived__pct_occupancy_per_" + name, unit, percent);
  };
  if (shape.shared_config_bytes == 0) return;  // The carve-out shapes them, and is not known.
  sum("block_size", "%", 16, 1024, [](uint32_t n, LaunchShape& s, uint32_t&) {
    s.block = {n, 1, 1};
  });
  sum("register_count", "%/register", 1, 256,
      [](uint32_t n, LaunchShape& s, uint32_t&) { s.registers_per_thread = n; });
  sum("barrier_count", "", 1, 64, [](uint32_t n, LaunchShape&, uint32_t& count) { count = n; });
}

}  // namespace klt::viewer
