// The occupancy of a trace's kernels, or of a launch that the user describes.
#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>
#include <vector>

#include "viewer_cli/analysis/occupancy/curves.h"
#include "viewer_cli/analysis/occupancy/occupancy.h"
#include "viewer_cli/table/table.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

// What the user gave. Each part replaces what a trace says.
struct OccupancyQuery {
  std::optional<DeviceInfo> device{};
  std::optional<Dim3> grid{};
  std::optional<Dim3> block{};
  std::optional<uint32_t> registers{};
  std::optional<uint32_t> shared_bytes{};
  std::optional<uint32_t> shared_config_bytes{};
  std::optional<uint32_t> sm_count{};
  std::optional<uint32_t> barriers{};
};

struct KernelOccupancy {
  std::optional<std::string> kernel{};  // A symbol.
  LaunchShape shape{};
  DeviceInfo device{};
  uint32_t barriers = 1;
  Occupancy occupancy{};
  std::optional<double> achieved_percent{};  // From counters, if the query changed nothing.
};

struct OccupancyReport {
  std::vector<KernelOccupancy> kernels{};  // For each kind of GPU; the costliest first.
  std::vector<std::string> notes{};
};

// The query needs a device, a block and registers.
absl::StatusOr<OccupancyReport> OccupancyOf(const OccupancyQuery& query);
// Fails if no kernel's occupancy can be calculated. It takes the `most` costliest.
absl::StatusOr<OccupancyReport> OccupancyOf(const Trace& trace, const OccupancyQuery& query,
                                            size_t most = SIZE_MAX);

std::vector<OccupancyCurve> CurvesOf(const KernelOccupancy& kernel);
std::string LimitersText(const Occupancy& occupancy);  // "warps, registers".

Table OccupancyTable(const OccupancyReport& report);
// The last value of each stretch over which occupancy stays the same.
Table CurvesTable(const OccupancyReport& report);

}  // namespace klt::viewer
