#include "viewer_cli/analysis/sections/derived_values.h"

#include "viewer_cli/analysis/device_attributes.h"

namespace klt::viewer {
namespace {

constexpr double kSchedulersPerSm = 4;

template <typename Number>
Amount Known(const std::optional<Number>& number) {
  return number ? Amount{static_cast<double>(*number)} : kUnavailable;
}

void DeriveFromLaunch(const LaunchShape& shape, const DeviceInfo& device, LaunchValues& values) {
  const auto set = [&](const char* name, const char* unit, double value) {
    values.Set(name, unit, SizeOf(shape.block) > 0 ? Amount{value} : kUnavailable);
  };
  set("launch__grid_size", "", SizeOf(shape.grid));
  set("launch__block_size", "", SizeOf(shape.block));
  set("launch__thread_count", "", SizeOf(shape.grid) * SizeOf(shape.block));
  set("launch__cluster_size", "", SizeOf(shape.cluster));
  set("launch__registers_per_thread", "", shape.registers_per_thread);
  set("launch__shared_mem_per_block_static", "byte", shape.static_shared_bytes);
  set("launch__shared_mem_per_block_dynamic", "byte", shape.dynamic_shared_bytes);
  const auto copy = [&](const char* name, Attribute attribute) {
    values.Set(name, "", Known(AttributeOf(device, attribute)));
  };
  copy("launch__sm_count", Attribute::kSmCount);
  copy("device__attribute_l2_cache_size", Attribute::kL2Bytes);
  copy("device__attribute_max_threads_per_multiprocessor", Attribute::kMaxThreadsPerSm);
  copy("device__attribute_compute_capability_major", Attribute::kComputeMajor);
}

void DeriveFromOccupancy(const Occupancy* occupancy, LaunchValues& values) {
  const Occupancy fit = occupancy != nullptr ? *occupancy : Occupancy{};
  const auto set = [&](const char* name, const char* unit, std::optional<double> value) {
    values.Set(name, unit, occupancy != nullptr ? Known(value) : kUnavailable);
  };
  const auto if_config_known = [&](std::optional<double> value) {
    return fit.is_shared_config_assumed ? std::nullopt : value;
  };
  set("launch__waves_per_multiprocessor", "", fit.waves);
  set("launch__registers_per_thread_allocated", "", fit.allocated_registers_per_thread);
  set("launch__shared_mem_per_block_allocated", "byte", fit.allocated_shared_bytes);
  set("launch__shared_mem_per_block_driver", "byte", fit.driver_shared_bytes);
  set("launch__shared_mem_config_size", "byte", if_config_known(fit.shared_config_bytes));
  set("launch__occupancy_limit_warps", "", fit.by_warps);
  set("launch__occupancy_limit_blocks", "", fit.by_blocks);
  set("launch__occupancy_limit_registers", "", fit.by_registers);
  // The driver's carve-out holds all blocks that fit, so a limit that binds is exact without it.
  set("launch__occupancy_limit_shared_mem", "",
      fit.by_shared_memory == fit.blocks_per_sm ? fit.blocks_per_sm
                                                : if_config_known(fit.by_shared_memory));
  set("sm__maximum_warps_per_active_cycle_pct", "%", fit.percent);
  set("sm__maximum_warps_avg_per_active_cycle", "warp", fit.warps_per_sm);
  set("smsp__maximum_warps_avg_per_active_cycle", "warp", fit.warps_per_sm / kSchedulersPerSm);
}

// CUPTI gives 0 for a ratio of nothing.
void UndefineWithout(const std::string& ratio, Amount count, LaunchValues& values) {
  const NamedAmount given = values.Find(ratio);
  if (count.optional() == 0 && given.amount.is_present()) {
    values.Set(ratio, given.unit, {.presence = Presence::kUndefined});
  }
}

void DeriveAccesses(const std::string& space, bool is_load, LaunchValues& values) {
  const std::string operation = is_load ? "ld" : "st";
  Amount count = values["smsp__sass_inst_executed_op_" + space + "_" + operation + ".sum"];
  // The basic set has the hardware's count of the same instructions.
  if (!count.is_present())
    count = values["smsp__inst_executed_op_" + space + "_" + operation + ".sum"];
  values.Set("sass__inst_executed_" + space + (is_load ? "_loads" : "_stores"), "inst", count);
  if (space == "shared") return;
  const std::string kind = "_mem_" + space + "_op_" + operation;
  const Amount sectors = values["l1tex__t_sectors_pipe_lsu" + kind + ".sum"];
  values.Set("l1tex__average_t_sectors_per_request_pipe_lsu" + kind + ".ratio", "",
             sectors / values["l1tex__t_requests_pipe_lsu" + kind + ".sum"]);
  UndefineWithout("l1tex__t_sector_pipe_lsu" + kind + "_hit_rate.pct", sectors, values);
  UndefineWithout("smsp__sass_average_data_bytes_per_sector" + kind + ".ratio", count, values);
}

void DeriveBandwidths(LaunchValues& values) {
  const Amount seconds = values["gpu__time_duration.sum"] * 1e-9;
  // A link's width is known up to Hopper.
  const bool knows_widths = values["device__attribute_compute_capability_major"].value <= 9;
  const auto link = [&](const std::string& name, const std::string& cycles, double bytes) {
    const Amount width = knows_widths ? Amount{bytes} : kUnavailable;
    values.Set(name + ".sum.per_second", "byte/s", values[cycles + ".sum"] * width / seconds);
    values.Set(name + ".sum.peak_sustained", "byte/cycle",
               values[cycles + ".sum.peak_sustained"] * width);
  };
  link("derived__l1tex__lsu_writeback_bytes_mem_lgds", "l1tex__lsu_writeback_active_mem_lgds", 128);
  link("derived__lts__lts2xbar_bytes", "lts__lts2xbar_cycles_active", 32);
  if (!values["dram__bytes.sum.per_second"].is_present()) {
    values.Set("dram__bytes.sum.per_second", "byte/s",
               (values["dram__bytes_read.sum"] + values["dram__bytes_write.sum"]) / seconds);
  }
}

}  // namespace

void DeriveValues(const LaunchShape& shape, const DeviceInfo& device, const Occupancy* occupancy,
                  LaunchValues& values) {
  DeriveFromLaunch(shape, device, values);
  DeriveFromOccupancy(occupancy, values);
  for (const char* space : {"global", "local", "shared"}) {
    for (const bool is_load : {true, false}) DeriveAccesses(space, is_load, values);
  }
  DeriveBandwidths(values);
  const Amount branches = values["smsp__inst_executed_op_branch.sum"];
  values.Set("derived__smsp__inst_executed_op_branch_pct", "",
             branches / values["smsp__inst_executed.sum"]);
  // No branch was uniform and none divergent: a kernel's exits count as branches, but have no
  // target.
  const std::string uniform = "smsp__sass_average_branch_targets_threads_uniform.pct";
  UndefineWithout(
      uniform, values[uniform] + values["smsp__sass_branch_targets_threads_divergent.sum"], values);
}

}  // namespace klt::viewer
