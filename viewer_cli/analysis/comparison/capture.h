// One side of a comparison, reduced to what is compared, so that its trace need not be kept.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "viewer_cli/analysis/comparison/step_change.h"
#include "viewer_cli/analysis/diagnosis/diagnosis.h"
#include "viewer_cli/model/model.h"

namespace klt::viewer::comparison {

struct Measure {
  std::string unit{};
  double value = 0;
};

// A distinct kernel, over all processes and GPUs.
struct KernelRuns {
  std::string symbol{};
  uint32_t code_variant = 0;
  LaunchShape shape{};
  uint64_t launches = 0;
  double total_ns = 0;
  std::vector<double> traced_ns{};  // In order, without warm-up launches.
  std::vector<double> replayed_ns{};
  std::map<std::string, Measure> counters{};  // Pooled over its launches.
  std::vector<double> sm_mhz{};               // The driver's readings around the replays.
  std::vector<double> memory_mhz{};
  std::optional<double> occupancy_percent{};  // Theoretical.
  bool is_sampled = false;
  bool is_partial = false;
  double work_spread = 0;
  std::string config{};  // Of a Triton kernel.
  // Of one that went through Triton's autotuner: its place among the winners of its name, by their
  // first launches and from 1. Each stands for one problem.
  uint32_t turn = 0;
};

struct Capture {
  std::vector<KernelRuns> kernels{};  // The costliest first.
  std::optional<StepRuns> steps{};    // Absent if they are not to be compared.
  double tick_ns = 0;                 // The step of the GPU's timer.
  uint64_t trial_launches = 0;        // Of autotuning, which are left out.
  double copy_ns = 0;
  double copied_bytes = 0;

  std::vector<DeviceInfo> devices{};  // Those that ran the kernels.
  std::set<CacheState> caches{};
  std::set<CounterMethod> methods{};
  std::set<uint32_t> driver_versions{};
  std::optional<std::vector<std::string>> arguments{};  // Of the first process.
  // Whether most launches of its CUDA graphs were traced by node. Absent if it has none.
  std::optional<bool> traces_nodes{};
  std::string estimates{};     // Says what part of the launches and totals is estimated, if any.
  bool is_incomplete = false;  // Killed, cut or damaged.

  std::optional<std::vector<diagnosis::Finding>> findings{};  // Absent if it was not diagnosed.
};

// `warmup` launches of each kernel in each process and GPU are left out of the times. By default
// that is the first, if enough remain.
Capture CaptureOf(const Model& trace, std::optional<uint64_t> warmup);

double KernelNs(const Capture& capture);

}  // namespace klt::viewer::comparison
