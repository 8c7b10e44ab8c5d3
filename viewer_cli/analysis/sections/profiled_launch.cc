#include "viewer_cli/analysis/sections/profiled_launch.h"

#include <algorithm>

#include "viewer_cli/analysis/metrics/device_attributes.h"
#include "viewer_cli/analysis/sampling/coverage.h"
#include "viewer_cli/analysis/sections/curve_sums.h"
#include "viewer_cli/analysis/sections/derived_values.h"

namespace klt::viewer {
namespace {

// Tracing patches each kernel, and the sampler counts the patch too. This was measured on an H100.
constexpr double kTracingInstructionsPerWarp = 8;

// The sampler has its own names for some of what a replay counts.
void DeriveFromSampled(const Counters& pooled, const DeviceInfo& device, LaunchValues& values) {
  const auto derive = [&](const char* name, const char* unit, Amount amount) {
    if (amount.is_present() && !values[name].is_present()) values.Set(name, unit, amount);
  };
  derive("sm__inst_executed.sum", "inst", values["sm__inst_executed_realtime.sum"]);
  derive("sm__inst_executed@elapsed", "%", values["sm__inst_executed_realtime@elapsed"]);
  derive("sm__warps_active@elapsed", "%", values["sm__warps_active_realtime@elapsed"]);
  derive("sm__pipe_tensor_cycles_active@elapsed", "%",
         values["sm__pipe_tensor_cycles_active_realtime@elapsed"]);
  const sampling::Coverage coverage = sampling::CoverageOf(pooled);
  Amount instructions = values["sm__inst_executed.sum"];
  if (AttributeOf(device, Attribute::kComputeMajor) == 9) {
    instructions.value =
        std::max(instructions.value - kTracingInstructionsPerWarp * coverage.warps, 0.0);
  }
  derive("smsp__inst_executed.sum", "inst", instructions);
  derive("gpu__dram_throughput@elapsed", "%", values["dram__throughput@elapsed"]);
  if (coverage.is_estimate) return;  // A ratio of two estimates can be anything.
  derive("sm__warps_active@active", "%",
         values["sm__warps_active@elapsed"] / values["sm__cycles_active@elapsed"] * 100);
}

}  // namespace

LaunchReader::LaunchReader(const Trace& trace, Disassembly disassembly)
    : trace_(trace), code_(trace, disassembly), was_traced_(trace.kernels.size()) {
  if (trace.counters.empty()) return;
  for (const GpuWork& item : trace.work) {
    if (item.is_kernel && item.timing == Timing::kTraced) was_traced_[item.detail] = true;
  }
}

ProfiledLaunch LaunchReader::Read(const Counters& launch) {
  static const DeviceInfo kUnknownDevice;
  const auto& devices = trace_.processes[launch.process].devices;
  const std::optional<uint32_t> barriers = code_.BarriersOf(launch);
  ProfiledLaunch read{
      .counters = &launch,
      .device = devices.contains(launch.device) ? &devices.at(launch.device) : &kUnknownDevice,
      .shape = trace_.kernels[launch.kernel].shape,
      .barriers = std::max(barriers.value_or(1), 1U)};
  if (!was_traced_[launch.kernel]) read.shape.shared_config_bytes = 0;
  read.occupancy = CalculateOccupancy(read.shape, *read.device, read.barriers);

  const std::vector<MetricInfo>& metrics = trace_.metric_lists[launch.metric_list];
  for (size_t i = 0; i < metrics.size(); ++i) {
    read.values.Set(metrics[i].name, metrics[i].unit, {launch.values[i]});
  }
  if (launch.method == CounterMethod::kSampled)
    DeriveFromSampled(launch, *read.device, read.values);
  read.values.ResolveSets();
  DeriveValues(read.shape, *read.device, read.occupancy.ok() ? &*read.occupancy : nullptr,
               read.values);
  DeriveCurveSums(read.shape, *read.device, read.barriers, read.values);
  DeriveFromProfile(launch, read.values);
  if (barriers) {
    read.values.Set("launch__barrier_count", "", {static_cast<double>(*barriers)});
  } else if (read.values["launch__occupancy_limit_barriers"].is_present()) {
    read.values.Set("launch__occupancy_limit_barriers", "block",
                    {.presence = Presence::kNotCollected});
  }
  return read;
}

std::vector<const Counters*> LaunchesByCost(const Trace& trace) {
  if (trace.counters.empty()) return {};
  std::vector<int64_t> total_ns(trace.kernels.size());
  for (const GpuWork& item : trace.work) {
    if (item.is_kernel && item.timing != Timing::kUntimed) {
      total_ns[item.detail] += item.time.duration_ns();
    }
  }
  std::vector<const Counters*> launches;
  launches.reserve(trace.counters.size());
  for (const Counters& launch : trace.counters) launches.push_back(&launch);
  std::stable_sort(launches.begin(), launches.end(), [&](const Counters* a, const Counters* b) {
    return total_ns[a->kernel] > total_ns[b->kernel];
  });
  return launches;
}

}  // namespace klt::viewer
