#include "viewer_cli/analysis/comparison/counter_changes.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

#include "common/options/metric_sets.h"
#include "viewer_cli/analysis/occupancy/occupancy.h"

namespace klt::viewer::comparison {
namespace {

constexpr auto kDramThroughput = "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed";
constexpr auto kSampledDramThroughput = "dram__throughput.avg.pct_of_peak_sustained_elapsed";
// Below this share of the peak, the replay's own traffic can outweigh the kernel's.
constexpr double kQuietDramPercent = 5;
constexpr double kLeastMove = 0.03;
constexpr double kLeastMoveOfExactCount = 0.005;
// A launch may take too much or too little of the samples that it shares.
constexpr double kLeastMoveOfSampledShare = 0.05;
constexpr double kLeastMoveOfSampledCount = 0.2;

// Rarer events, for each instruction or cycle, cannot show in a kernel's time.
constexpr double kLeastRate = 0.01;
constexpr double kLeastEventsPerInstruction = 0.001;
constexpr double kSectorBytes = 32;

constexpr auto kLabels = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"smsp__inst_executed.sum", "Instructions"},
    {"smsp__inst_executed_op_global_ld.sum", "Global loads"},
    {"smsp__inst_executed_op_global_st.sum", "Global stores"},
    {"smsp__inst_executed_op_shared_ld.sum", "Shared loads"},
    {"smsp__inst_executed_op_shared_st.sum", "Shared stores"},
    {"smsp__sass_thread_inst_executed_op_fadd_pred_on.sum", "FP32 adds"},
    {"smsp__sass_thread_inst_executed_op_fmul_pred_on.sum", "FP32 multiplies"},
    {"smsp__sass_thread_inst_executed_op_ffma_pred_on.sum", "FP32 multiply-adds"},
    {"smsp__sass_thread_inst_executed_op_fadd2_pred_on.sum", "Paired FP32 adds"},
    {"smsp__sass_thread_inst_executed_op_fmul2_pred_on.sum", "Paired FP32 multiplies"},
    {"smsp__sass_thread_inst_executed_op_ffma2_pred_on.sum", "Paired FP32 multiply-adds"},
    {"smsp__sass_thread_inst_executed_op_fp64_pred_on.sum", "FP64 operations"},
    {"smsp__sass_inst_executed_op_local_ld.sum", "Local loads"},
    {"smsp__thread_inst_executed_per_inst_executed.ratio", "Threads in an instruction"},
    {"smsp__average_warps_issue_stalled_barrier_per_issue_active.ratio", "Barrier stall"},
    {"l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum", "Global sectors loaded"},
    {"l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum", "Global sectors stored"},
    {"l1tex__t_requests_pipe_lsu_mem_global_op_red.sum", "Global reductions"},
    {"l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum", "Shared load wavefronts"},
    {"sm__throughput.avg.pct_of_peak_sustained_elapsed", "Compute throughput"},
    {"gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed", "Memory throughput"},
    {"l1tex__throughput.avg.pct_of_peak_sustained_elapsed", "L1 throughput"},
    {"lts__throughput.avg.pct_of_peak_sustained_elapsed", "L2 throughput"},
    {kDramThroughput, "DRAM throughput"},
    {"sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed", "Tensor pipe"},
    {"l1tex__t_sector_hit_rate.pct", "L1 hit rate"},
    {"lts__t_sector_hit_rate.pct", "L2 hit rate"},
    {"dram__bytes_read.sum", "DRAM bytes read"},
    {"dram__bytes_write.sum", "DRAM bytes written"},
    {"sm__warps_active.avg.pct_of_peak_sustained_active", "Achieved occupancy"},
    {"sm__maximum_warps_per_active_cycle_pct", "Theoretical occupancy"},
    {"sm__inst_executed.sum", "Instructions"},
    {"sm__inst_executed_realtime.sum", "Instructions"},
    {"sm__cycles_active.avg.pct_of_peak_sustained_elapsed", "SMs active"},
    {"sm__pipe_tensor_cycles_active_realtime.avg.pct_of_peak_sustained_elapsed", "Tensor pipe"},
    {kSampledDramThroughput, "DRAM throughput"},
    {"launch__grid_size", "Blocks"},
    {"launch__block_size", "Threads in a block"},
    {"launch__registers_per_thread", "Registers"},
    {"launch__shared_mem_per_block_static", "Static shared memory"},
    {"launch__shared_mem_per_block_dynamic", "Dynamic shared memory"},
});

std::string LabelOf(const std::string& metric) {
  for (const auto& [name, label] : kLabels) {
    if (name == metric) return std::string(label);
  }
  return metric;
}

std::map<std::string, Measure> MeasuresOf(const KernelRuns& kernel) {
  std::map<std::string, Measure> measures = kernel.counters;
  const LaunchShape& shape = kernel.shape;
  const auto add = [&](const char* metric, const char* unit, double value) {
    measures.try_emplace(metric, Measure{unit, value});
  };
  if (SizeOf(shape.block) > 0) {
    add("launch__grid_size", "", SizeOf(shape.grid));
    add("launch__block_size", "", SizeOf(shape.block));
  }
  if (shape.registers_per_thread > 0) {  // An import without them has no shared memory either.
    add("launch__registers_per_thread", "register/thread", shape.registers_per_thread);
    add("launch__shared_mem_per_block_static", "byte/block", shape.static_shared_bytes);
    add("launch__shared_mem_per_block_dynamic", "byte/block", shape.dynamic_shared_bytes);
  }
  if (kernel.occupancy_percent) {
    add("sm__maximum_warps_per_active_cycle_pct", "%", *kernel.occupancy_percent);
  }
  return measures;
}

// The time is compared on better evidence; clocks and peaks belong to the GPU.
bool IsAboutTheKernel(const std::string& metric) {
  return metric != kDurationMetric && !absl::StrContains(metric, "cycles_elapsed") &&
         !metric.ends_with(".peak_sustained");
}

bool IsDramQuiet(const KernelRuns& kernel) {
  const auto found =
      kernel.counters.find(kernel.is_sampled ? kSampledDramThroughput : kDramThroughput);
  return found != kernel.counters.end() && found->second.value < kQuietDramPercent;
}

// From 0 to about 1. Shares move by their points, so that 0.1% to 0.3% is no event.
double Move(const CounterChange& change) {
  const double distance = std::abs(change.after - change.before);
  if (change.unit == "%") return distance / 100;
  return distance == 0 ? 0 : distance / std::max(std::abs(change.before), std::abs(change.after));
}

double LeastMove(const CounterChange& change, const KernelRuns& kernel) {
  if (change.metric.starts_with("launch__")) return kLeastMoveOfExactCount;
  if (kernel.is_sampled)
    return change.unit == "%" ? kLeastMoveOfSampledShare : kLeastMoveOfSampledCount;
  return std::max(change.unit == "inst" ? kLeastMoveOfExactCount : kLeastMove, kernel.work_spread);
}

bool IsTooSmallToMatter(const std::string& metric, const KernelRuns& kernel) {
  const auto counted = kernel.counters.find(metric);
  if (counted == kernel.counters.end() || counted->second.unit == "%") return false;
  const auto& [unit, value] = counted->second;
  if (!metric.ends_with(".sum")) return std::abs(value) < kLeastRate;
  const auto instructions = kernel.counters.find("smsp__inst_executed.sum");
  return instructions != kernel.counters.end() && unit != "ns" &&
         value / (unit == "byte" ? kSectorBytes : 1) <
             kLeastEventsPerInstruction * instructions->second.value;
}

}  // namespace

std::vector<CounterChange> CounterChanges(const KernelRuns& before, const KernelRuns& after) {
  const std::map<std::string, Measure> afters = MeasuresOf(after);
  const bool is_dram_quiet = IsDramQuiet(before) && IsDramQuiet(after);
  std::vector<CounterChange> changes;
  for (const auto& [metric, measure] : MeasuresOf(before)) {
    const auto other = afters.find(metric);
    if (other == afters.end() || !IsAboutTheKernel(metric)) continue;
    CounterChange change{metric, LabelOf(metric), measure.unit, measure.value, other->second.value};
    change.has_moved =
        Move(change) >= std::max(LeastMove(change, before), LeastMove(change, after)) &&
        !(is_dram_quiet && absl::StrContains(metric, "dram_")) &&
        !(IsTooSmallToMatter(metric, before) && IsTooSmallToMatter(metric, after));
    changes.push_back(std::move(change));
  }
  // The larger sets have many counters of each thing, which would crowd out the headline ones.
  const auto rank = [](const CounterChange& change) {
    return std::tuple(change.has_moved, change.label != change.metric, Move(change), change.after);
  };
  std::stable_sort(changes.begin(), changes.end(),
                   [&](const auto& a, const auto& b) { return rank(a) > rank(b); });
  return changes;
}

}  // namespace klt::viewer::comparison
