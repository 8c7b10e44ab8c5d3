#include "viewer_cli/analysis/occupancy/occupancy_report.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <map>

#include "common/base/text.h"
#include "viewer_cli/analysis/metrics/device_attributes.h"
#include "viewer_cli/model/statistics.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer {
namespace {

constexpr auto kAchieved = "sm__warps_active.avg.pct_of_peak_sustained_active";

// One distinct kernel on one kind of GPU.
struct Usage {
  uint32_t kernel = 0;
  const DeviceInfo* device = nullptr;
  double total_ns = 0;
  bool is_only_replayed = true;
  std::vector<double> achieved{};
};

std::vector<Usage> UsagesOf(const Trace& trace) {
  std::map<std::pair<uint32_t, std::string>, Usage> by_gpu_name;
  const auto usage_of = [&](uint32_t kernel, uint32_t process, uint32_t index) {
    const auto& devices = trace.processes[process].devices;
    const DeviceInfo* device = devices.contains(index) ? &devices.at(index) : nullptr;
    const std::string name = device != nullptr ? device->name : "";
    return &by_gpu_name.try_emplace({kernel, name}, Usage{kernel, device}).first->second;
  };
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, Usage*> by_stream;
  for (const GpuWork& item : trace.work) {
    if (!item.is_kernel || trace.IsWholeGraph(item)) continue;
    const Stream& stream = trace.streams[item.stream];
    Usage*& usage = by_stream[{item.detail, item.stream}];
    if (usage == nullptr) usage = usage_of(item.detail, stream.process, stream.key.device);
    if (item.timing != Timing::kReplayed) usage->is_only_replayed = false;
    if (item.timing != Timing::kUntimed) {
      usage->total_ns += static_cast<double>(item.time.duration_ns());
    }
  }
  for (const Counters& launch : trace.counters) {
    if (const std::optional<double> achieved = trace.ValueOf(launch, kAchieved)) {
      usage_of(launch.kernel, launch.process, launch.device)->achieved.push_back(*achieved);
    }
  }
  std::vector<Usage> usages;
  usages.reserve(by_gpu_name.size());
  for (auto& [key, usage] : by_gpu_name) usages.push_back(std::move(usage));
  std::stable_sort(usages.begin(), usages.end(),
                   [](const Usage& a, const Usage& b) { return a.total_ns > b.total_ns; });
  return usages;
}

absl::StatusOr<KernelOccupancy> Answer(const OccupancyQuery& query, KernelOccupancy kernel) {
  LaunchShape& shape = kernel.shape;
  if (query.device || query.block || query.registers || query.shared_bytes || query.barriers) {
    shape.shared_config_bytes = 0;
    kernel.achieved_percent.reset();
  }
  if (query.grid || query.sm_count || query.shared_config_bytes) kernel.achieved_percent.reset();
  if (query.block) shape.grid = {};  // Another block size needs another grid.
  if (query.shared_bytes) shape.static_shared_bytes = 0;
  shape.grid = query.grid.value_or(shape.grid);
  shape.block = query.block.value_or(shape.block);
  shape.registers_per_thread = query.registers.value_or(shape.registers_per_thread);
  shape.dynamic_shared_bytes = query.shared_bytes.value_or(shape.dynamic_shared_bytes);
  shape.shared_config_bytes = query.shared_config_bytes.value_or(shape.shared_config_bytes);
  kernel.barriers = query.barriers.value_or(kernel.barriers);
  if (query.device) kernel.device = *query.device;
  SetAttribute(kernel.device, Attribute::kSmCount, query.sm_count);

  absl::StatusOr<Occupancy> occupancy = CalculateOccupancy(shape, kernel.device, kernel.barriers);
  if (!occupancy.ok()) return occupancy.status();
  if (shape.registers_per_thread == 0) {
    return absl::NotFoundError("the trace has no register counts. Give one with --registers.");
  }
  kernel.occupancy = *std::move(occupancy);
  return kernel;
}

std::vector<Column> OccupancyColumns() {
  const auto shown = [](const char* title, const char* key, Kind kind, int drop_order = 0) {
    return Column{title, key, key, kind, drop_order};
  };
  const auto data = [&](const char* key) { return shown("", key, Kind::kNumber); };
  return {shown("Kernel", "kernel", Kind::kKernel),
          shown("", "gpu", Kind::kText),
          shown("Grid", "grid", Kind::kNumber, 3),
          shown("Block", "block", Kind::kNumber),
          shown("Regs", "registers_per_thread", Kind::kNumber, 1),
          shown("Shared", "shared_bytes", Kind::kNumber, 2),
          shown("Occupancy", "occupancy_percent", Kind::kPercent),
          shown("Achieved", "achieved_percent", Kind::kPercent),
          shown("Waves", "waves_per_sm", Kind::kNumber, 4),
          shown("Best block", "best_block_size", Kind::kId, 5),
          data("best_occupancy_percent"),
          data("blocks_per_sm"),
          data("warps_per_sm"),
          data("max_warps_per_sm"),
          data("block_limit_warps"),
          data("block_limit_registers"),
          data("block_limit_shared_memory"),
          data("block_limit_blocks"),
          data("block_limit_barriers"),
          data("allocated_registers_per_thread"),
          data("allocated_shared_bytes"),
          data("shared_config_bytes"),
          shown("", "shared_config_source", Kind::kText),
          shown("Limited by", "limited_by", Kind::kText)};
}

std::vector<Cell> OccupancyRow(const KernelOccupancy& kernel) {
  const LaunchShape& shape = kernel.shape;
  const Occupancy& occupancy = kernel.occupancy;
  const OccupancyCurve curve =
      *CurveOver(Resource::kBlockSize, shape, kernel.device, kernel.barriers);
  const CurvePoint best = curve.better.value_or(curve.current);
  return {Maybe(kernel.kernel),
          kernel.device.name,
          SizeOf(shape.grid) > 0 ? Cell(DimensionsText(shape.grid)) : Cell(),
          DimensionsText(shape.block),
          Count(shape.registers_per_thread),
          Count(uint64_t{shape.static_shared_bytes} + shape.dynamic_shared_bytes),
          occupancy.percent,
          Maybe(kernel.achieved_percent),
          Maybe(occupancy.waves),
          best.percent > 0 ? Count(best.value) : Cell(),
          best.percent,
          Count(occupancy.blocks_per_sm),
          Count(occupancy.warps_per_sm),
          Count(occupancy.max_warps_per_sm),
          Count(occupancy.by_warps),
          Maybe<int64_t>(occupancy.by_registers),
          Maybe<int64_t>(occupancy.by_shared_memory),
          Count(occupancy.by_blocks),
          Maybe<int64_t>(occupancy.by_barriers),
          Count(occupancy.allocated_registers_per_thread),
          Count(occupancy.allocated_shared_bytes),
          Count(occupancy.shared_config_bytes),
          occupancy.is_shared_config_assumed ? "largest" : "launch",
          LimitersText(occupancy)};
}

}  // namespace

absl::StatusOr<OccupancyReport> OccupancyOf(const OccupancyQuery& query) {
  const absl::StatusOr<KernelOccupancy> kernel = Answer(query, {});
  if (!kernel.ok()) return kernel.status();
  return OccupancyReport{.kernels = {*kernel}};
}

absl::StatusOr<OccupancyReport> OccupancyOf(const Trace& trace, const OccupancyQuery& query,
                                            size_t most) {
  OccupancyReport report;
  absl::Status failure = absl::NotFoundError(
      "no kernel with a launch shape is in this trace, or passes these filters. Kernels in CUDA "
      "graphs have one with `record --cuda-graph-trace node`.");
  std::vector<Usage> usages = UsagesOf(trace);
  usages.resize(std::min(usages.size(), most));
  for (const Usage& usage : usages) {
    KernelOccupancy recorded{.kernel = trace.KernelName(usage.kernel),
                             .shape = trace.kernels[usage.kernel].shape,
                             .device = usage.device != nullptr ? *usage.device : DeviceInfo{},
                             .achieved_percent = Median(usage.achieved)};
    if (usage.is_only_replayed) recorded.shape.shared_config_bytes = 0;
    absl::StatusOr<KernelOccupancy> kernel = Answer(query, std::move(recorded));
    if (kernel.ok()) {
      report.kernels.push_back(*std::move(kernel));
    } else {
      failure = kernel.status();
    }
  }
  if (report.kernels.empty()) return failure;
  if (const size_t left_out = usages.size() - report.kernels.size(); left_out > 0) {
    report.notes.push_back(
        absl::StrCat("Left out ", CountOf(left_out, "kernel", "kernels"), ": ", failure.message()));
  }
  if (std::any_of(report.kernels.begin(), report.kernels.end(),
                  [](const KernelOccupancy& kernel) { return SizeOf(kernel.shape.cluster) > 1; })) {
    report.notes.emplace_back(
        "Clusters are not taken into account. A cluster needs its SMs in one GPC, so a kernel that "
        "has them may leave SMs unused, and run in more waves.");
  }
  return report;
}

std::vector<OccupancyCurve> CurvesOf(const KernelOccupancy& kernel) {
  std::vector<OccupancyCurve> curves;
  for (const Resource resource :
       {Resource::kBlockSize, Resource::kRegisters, Resource::kSharedBytes}) {
    curves.push_back(*CurveOver(resource, kernel.shape, kernel.device, kernel.barriers));
  }
  return curves;
}

std::string LimitersText(const Occupancy& occupancy) {
  std::vector<std::string> names;
  names.reserve(occupancy.limiters.size());
  for (const Limiter limiter : occupancy.limiters) names.emplace_back(LimiterName(limiter));
  return Join(names, ", ");
}

Table OccupancyTable(const OccupancyReport& report) {
  Table table{.name = "kernels", .title = "Theoretical occupancy", .columns = OccupancyColumns()};
  for (const KernelOccupancy& kernel : report.kernels) {
    table.rows.push_back(OccupancyRow(kernel));
    if (kernel.device.name != report.kernels.front().device.name) table.columns[1].title = "GPU";
  }
  table.notes = report.notes;
  table.notes.emplace_back(
      "The costliest kernels come first. Shared is in bytes for each block. -k NAME --curves shows "
      "a kernel's limits, and what would raise its occupancy.");
  return table;
}

Table CurvesTable(const OccupancyReport& report) {
  constexpr std::array kResourceKeys = {"block_size", "registers_per_thread", "shared_bytes"};
  Table table{.name = "curves",
              .columns = {{"", "row", "row", Kind::kId},
                          {"", "kernel", "kernel", Kind::kKernel},
                          {"", "resource", "resource"},
                          {"", "up_to", "up_to", Kind::kNumber},
                          {"", "occupancy_percent", "occupancy_percent", Kind::kPercent}}};
  for (size_t row = 0; row < report.kernels.size(); ++row) {
    for (const OccupancyCurve& curve : CurvesOf(report.kernels[row])) {
      const std::vector<CurvePoint>& points = curve.points;
      for (size_t i = 0; i < points.size(); ++i) {
        if (i + 1 < points.size() && points[i + 1].percent == points[i].percent) continue;
        table.rows.push_back({Count(row), Maybe(report.kernels[row].kernel),
                              kResourceKeys[static_cast<size_t>(curve.resource)],
                              Count(points[i].value), points[i].percent});
      }
    }
  }
  return table;
}

}  // namespace klt::viewer
