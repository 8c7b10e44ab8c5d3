#include "viewer_cli/analysis/comparison/capture.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>

#include "common/options/metric_sets.h"
#include "viewer_cli/analysis/comparison/time_change.h"
#include "viewer_cli/analysis/counters/counter_profiles.h"
#include "viewer_cli/analysis/occupancy/occupancy.h"
#include "viewer_cli/analysis/sampling/coverage.h"
#include "viewer_cli/model/graph_samples.h"
#include "viewer_cli/model/python_lines.h"
#include "viewer_cli/model/transfer_size.h"
#include "viewer_cli/model/triton.h"
#include "viewer_cli/trace/sort_events.h"

namespace klt::viewer::comparison {
namespace {

constexpr double kFinestTickNs = 32;
// Converting the GPU's ticks to the host's clock moves a duration by a nanosecond or two.
constexpr double kTickJitterNs = 2;

struct Progress {
  uint32_t launches = 0;
  uint32_t seen = 0;
};

// Of each kernel on each GPU of each process.
class Places {
 public:
  using Gpu = std::pair<uint32_t, uint32_t>;

  explicit Places(const Trace& trace) : latest_(trace.kernels.size()) {
    for (const Stream& stream : trace.streams)
      by_stream_.push_back(&gpus_[{stream.process, stream.key.device}]);
  }

  Progress& Of(const GpuWork& item) {
    auto& [gpu, index] = latest_[item.detail];
    if (gpu != by_stream_[item.stream]) {
      gpu = by_stream_[item.stream];
      index = gpu->try_emplace(item.detail, progress_.size()).first->second;
      if (index == progress_.size()) progress_.emplace_back();
    }
    return progress_[index];
  }
  const auto& gpus() const { return gpus_; }

 private:
  using ByKernel = absl::flat_hash_map<uint32_t, uint32_t>;  // Indices into progress_.

  std::map<Gpu, ByKernel> gpus_;
  std::vector<ByKernel*> by_stream_;
  std::vector<std::pair<ByKernel*, uint32_t>> latest_;  // By kernel.
  std::vector<Progress> progress_;
};

// Some GPUs count in steps of 1,024 ns, and some profilers round to microseconds.
double TickOf(const std::vector<KernelRuns>& kernels) {
  for (const double tick_ns : {1024.0, 1000.0}) {
    const auto is_on_tick = [&](double ns) {
      return std::abs(std::remainder(ns, tick_ns)) <= kTickJitterNs;
    };
    if (std::all_of(kernels.begin(), kernels.end(), [&](const KernelRuns& kernel) {
          return std::all_of(kernel.traced_ns.begin(), kernel.traced_ns.end(), is_on_tick) &&
                 std::all_of(kernel.replayed_ns.begin(), kernel.replayed_ns.end(), is_on_tick);
        })) {
      return tick_ns;
    }
  }
  return kFinestTickNs;
}

void AddDevices(const Trace& trace, const Places& places, Capture& capture) {
  for (const auto& [gpu, kernels] : places.gpus()) {
    const auto& devices = trace.processes[gpu.first].devices;
    if (kernels.empty() || !devices.contains(gpu.second)) continue;
    capture.devices.push_back(devices.at(gpu.second));
    for (const auto& [kernel, index] : kernels) {
      LaunchShape shape = trace.kernels[kernel].shape;
      if (capture.kernels[kernel].traced_ns.empty()) shape.shared_config_bytes = 0;
      const absl::StatusOr<Occupancy> occupancy = CalculateOccupancy(shape, capture.devices.back());
      if (occupancy.ok() && shape.registers_per_thread > 0) {
        capture.kernels[kernel].occupancy_percent = occupancy->percent;
      }
    }
  }
}

void AddWork(const Model& trace, std::optional<uint64_t> warmup, Capture& capture) {
  const auto is_trial = [&, has_stacks = trace.python_frames.size() > 1](const GpuWork& item) {
    return has_stacks && trace.python().SiteOf(PythonStackOf(trace, item)).is_compiling;
  };
  const GraphEstimates estimates(trace);
  if (!estimates.empty()) capture.estimates = estimates.Sentence();
  Places places(trace);
  std::vector<size_t> launches(trace.kernels.size());
  for (const GpuWork& item : trace.work) {
    if (trace.IsWholeGraph(item)) capture.traces_nodes = false;
    if (item.graph_node != 0 && !capture.traces_nodes) capture.traces_nodes = true;
    if (!item.is_kernel || is_trial(item) || estimates.Covers(item)) continue;
    ++places.Of(item).launches;
    ++launches[item.detail];
  }
  for (size_t i = 0; i < launches.size(); ++i) capture.kernels[i].traced_ns.reserve(launches[i]);
  const auto add = [&](const GpuWork& item, bool is_estimated) {
    if (is_trial(item)) {
      ++capture.trial_launches;
      return;
    }
    const double ns =
        item.timing == Timing::kUntimed ? 0 : static_cast<double>(item.time.duration_ns());
    if (!item.is_kernel) {
      const Transfer& transfer = trace.transfers[item.detail];
      if (transfer.kind == TransferKind::kMemset) return;
      capture.copy_ns += ns;
      capture.copied_bytes += HasSize(transfer) ? static_cast<double>(transfer.bytes) : NAN;
      return;
    }
    KernelRuns& kernel = capture.kernels[item.detail];
    ++kernel.launches;
    kernel.total_ns += ns;
    if (is_estimated) return;  // It is no evidence of a change.
    Progress& progress = places.Of(item);
    const bool is_warmup = progress.seen++ < warmup.value_or(progress.launches > kFewestLaunches);
    if (item.timing == Timing::kReplayed) kernel.replayed_ns.push_back(ns);
    if (item.timing == Timing::kTraced && !is_warmup) kernel.traced_ns.push_back(ns);
  };
  for (const GpuWork& item : trace.work) estimates.ForEachPart(item, add);
  AddDevices(trace, places, capture);
}

void AddTritonConfigs(const Model& trace, Capture& capture) {
  const TritonLaunches triton(trace);
  if (triton.empty()) return;
  std::map<std::string_view, uint32_t> winners;
  for (const GpuWork& item : trace.work) {
    const TritonLaunch launch = triton.Of(item);
    if (!launch.is_triton || launch.is_trial) continue;
    KernelRuns& kernel = capture.kernels[item.detail];
    if (kernel.config.empty()) kernel.config = trace.texts[launch.config];
    if (launch.is_tuned && kernel.turn == 0) kernel.turn = ++winners[kernel.symbol];
  }
}

void AddCounters(const Trace& trace, Capture& capture) {
  std::map<std::pair<uint32_t, std::string>, PooledValue> values;
  for (const Counters& launch : trace.counters) {
    capture.methods.insert(launch.method);
    const bool is_sampled = launch.method == CounterMethod::kSampled;
    if (is_sampled && (launch.is_group() || sampling::CoverageOf(launch).status() != "measured"))
      continue;
    if (launch.cache != CacheState::kUnknown) capture.caches.insert(launch.cache);
    KernelRuns& kernel = capture.kernels[launch.kernel];
    const std::optional<double> ns = trace.ValueOf(launch, kDurationMetric);
    // A group is compared as a kernel would be. Its time is already in the totals.
    if (launch.is_group() && kernel.total_ns == 0) {
      ++kernel.launches;
      if (ns > 0.0) kernel.replayed_ns.push_back(*ns);
    }
    kernel.is_sampled = kernel.is_sampled || is_sampled;
    kernel.is_partial = kernel.is_partial || launch.missing_passes > 0;
    kernel.work_spread = std::max<double>(kernel.work_spread, launch.work_spread.value_or(0));
    for (const uint32_t mhz : launch.clocks.sm_mhz) kernel.sm_mhz.push_back(mhz);
    for (const uint32_t mhz : launch.clocks.memory_mhz) kernel.memory_mhz.push_back(mhz);
    const std::vector<MetricInfo>& metrics = trace.metric_lists[launch.metric_list];
    for (size_t i = 0; i < metrics.size(); ++i) {
      if (!std::isfinite(launch.values[i]) ||
          metrics[i].name.starts_with(sampling::kCoveragePrefix))
        continue;
      values[{launch.kernel, metrics[i].name}].Add(launch, metrics[i].name, launch.values[i], ns);
      kernel.counters[metrics[i].name].unit = metrics[i].unit;
    }
  }
  for (const auto& [key, pooled] : values) {
    capture.kernels[key.first].counters[key.second].value = pooled.Get();
  }
}

}  // namespace

Capture CaptureOf(const Model& trace, std::optional<uint64_t> warmup) {
  Capture capture;
  capture.kernels.reserve(trace.kernels.size());
  for (const Kernel& kernel : trace.kernels) {
    capture.kernels.push_back({trace.texts[kernel.name], kernel.code_variant, kernel.shape});
  }
  AddWork(trace, warmup, capture);
  AddTritonConfigs(trace, capture);
  AddCounters(trace, capture);
  std::erase_if(capture.kernels, [](const KernelRuns& kernel) { return kernel.launches == 0; });
  SortLargestFirst(capture.kernels, [](const KernelRuns& kernel) { return kernel.total_ns; });
  capture.tick_ns = TickOf(capture.kernels);
  for (const Process& process : trace.processes) {
    const ProcessInfo& info = process.info;
    if (info.driver_version != 0) capture.driver_versions.insert(info.driver_version);
    if (!capture.arguments && !info.arguments.empty()) {
      capture.arguments.emplace(info.arguments.begin() + 1, info.arguments.end());
    }
    if (!(process.complete || process.is_paused) || process.lost_chunks > 0) {
      capture.is_incomplete = true;
    }
  }
  return capture;
}

double KernelNs(const Capture& capture) {
  double total_ns = 0;
  for (const KernelRuns& kernel : capture.kernels) total_ns += kernel.total_ns;
  return total_ns;
}

}  // namespace klt::viewer::comparison
