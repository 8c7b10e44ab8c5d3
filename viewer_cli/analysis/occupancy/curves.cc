#include "viewer_cli/analysis/occupancy/curves.h"

#include <algorithm>
#include <cmath>

#include "viewer_cli/analysis/occupancy/occupancy.h"
#include "viewer_cli/analysis/occupancy/sm_limits.h"

namespace klt::viewer {
namespace {

constexpr uint32_t kRegisterStep = 8;
constexpr uint32_t kSharedStep = 128;

std::vector<uint32_t> StepsOf(Resource resource, const SmLimits& limits) {
  const auto steps = [](uint32_t first, uint32_t step, uint32_t last) {
    std::vector<uint32_t> values;
    for (uint32_t value = first; value < last; value += step) values.push_back(value);
    values.push_back(last);
    return values;
  };
  if (resource == Resource::kBlockSize) return steps(kWarpSize, kWarpSize, kMaxThreadsPerBlock);
  if (resource == Resource::kSharedBytes) {
    return steps(0, kSharedStep, limits.shared_bytes_per_block);
  }
  return steps(kRegisterStep, kRegisterStep, kMaxRegistersPerThread);
}

uint32_t ValueIn(const LaunchShape& shape, Resource resource) {
  if (resource == Resource::kRegisters) return shape.registers_per_thread;
  const double value = resource == Resource::kBlockSize
                           ? SizeOf(shape.block)
                           : 1.0 * shape.static_shared_bytes + shape.dynamic_shared_bytes;
  return static_cast<uint32_t>(std::min<double>(value, UINT32_MAX));
}

LaunchShape With(LaunchShape shape, Resource resource, uint32_t value) {
  if (resource == Resource::kBlockSize) shape.block = {value, 1, 1};
  if (resource == Resource::kRegisters) shape.registers_per_thread = value;
  if (resource == Resource::kSharedBytes) {
    shape.static_shared_bytes = 0;
    shape.dynamic_shared_bytes = value;
  }
  return shape;
}

std::optional<CurvePoint> BetterPoint(const OccupancyCurve& curve) {
  const auto merit = [&](const CurvePoint& point) {
    if (curve.resource != Resource::kBlockSize) return std::pair(1.0 * point.value, 0.0);
    return std::pair(point.percent, -std::abs(std::log(1.0 * point.value / curve.current.value)));
  };
  std::optional<CurvePoint> better;
  for (const CurvePoint& point : curve.points) {
    if (point.percent > curve.current.percent && (!better || merit(point) > merit(*better))) {
      better = point;
    }
  }
  return better;
}

}  // namespace

std::optional<OccupancyCurve> CurveOver(Resource resource, LaunchShape shape,
                                        const DeviceInfo& device, uint32_t barriers) {
  shape.shared_config_bytes = 0;  // The driver would choose anew for another shape.
  const absl::StatusOr<Occupancy> current = CalculateOccupancy(shape, device, barriers);
  if (!current.ok()) return std::nullopt;
  OccupancyCurve curve{.resource = resource,
                       .current = {ValueIn(shape, resource), current->percent}};
  for (const uint32_t value : StepsOf(resource, *SmLimitsOf(device))) {
    const auto changed = CalculateOccupancy(With(shape, resource, value), device, barriers);
    if (changed.ok()) curve.points.push_back({value, changed->percent});
  }
  curve.better = BetterPoint(curve);
  return curve;
}

}  // namespace klt::viewer
