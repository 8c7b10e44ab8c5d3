#include "viewer_cli/analysis/diagnosis/kernels/kernel_case.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <cmath>

#include "viewer_cli/analysis/metrics/device_attributes.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::diagnosis {
namespace {

constexpr double kBusyLoad = 0.6;  // As in a kernel's verdict.
constexpr double kFedTensorLoad = 0.3;
constexpr double kUsedTensorLoad = 0.01;
constexpr uint32_t kTileRegisters = 96;  // A thread with as many holds a tile of the result.

std::optional<Occupancy> OccupancyIfKnown(const LaunchShape& shape, const DeviceInfo& device) {
  const absl::StatusOr<Occupancy> occupancy = CalculateOccupancy(shape, device);
  const bool is_known =
      occupancy.ok() && occupancy->blocks_per_sm > 0 && shape.registers_per_thread > 0;
  return is_known ? std::optional(*occupancy) : std::nullopt;
}

}  // namespace

KernelCase::KernelCase(const LaunchShape& shape, const DeviceInfo& device, LaunchValues values,
                       CodeProfile code)
    : shape(shape),
      occupancy(OccupancyIfKnown(shape, device)),
      sms(static_cast<double>(AttributeOf(device, Attribute::kSmCount).value_or(0))),
      values(std::move(values)),
      code(std::move(code)),
      sm_activity(FindSmActivity()),
      loads(this->values, sm_activity) {}

double KernelCase::FindSmActivity() const {
  const Amount measured = values["sm__cycles_active.avg"] / values["sm__cycles_elapsed.max"];
  if (measured.is_positive()) return std::min(measured.value, 1.0);
  return blocks() > 0 && blocks() < sms ? blocks() / sms : 1;
}

double KernelCase::Stall(std::string_view reason) const {
  const std::string metric =
      "smsp__average_warps_issue_stalled_" + std::string(reason) + "_per_issue_active.ratio";
  const Amount share = values[metric] / values["smsp__average_warp_latency_per_inst_issued.ratio"];
  return std::clamp(share.value, 0.0, 1.0);  // Its parts are from different passes.
}

bool KernelCase::IsWaiting() const { return has_loads() && loads.highest() < kBusyLoad; }

// It keeps the tensor cores fed, or uses them at all with TMA or with tiles in registers.
bool KernelCase::IsTunedForTensorCores() const {
  const bool is_built_for_them = shape.registers_per_thread >= kTileRegisters ||
                                 (*this)["sm__pipe_tma_cycles_active@elapsed"] > 0;
  return loads[Unit::kTensor] >= (is_built_for_them ? kUsedTensorLoad : kFedTensorLoad);
}

double KernelCase::dram_bytes() const {
  return (*this)["dram__bytes_read.sum"] + (*this)["dram__bytes_write.sum"];
}

Loads KernelCase::SpreadLoads() const {
  Loads spread = loads;
  spread.ScaleSm(sm_activity);
  return spread;
}

Estimate KernelCase::ByRelief(const Loads& after, const std::string& fix) const {
  const double reach = std::max(kReachableLoad, loads.highest());
  return {
      1 - (loads.highest() - after.highest()) / reach,
      absl::StrCat(fix, ", the highest load falls from ", PercentText(loads.highest()), " (",
                   std::string(UnitName(loads.busiest())), ") to ", PercentText(after.highest()),
                   " (", std::string(UnitName(after.busiest())), "), and the time with it.")};
}

Estimate KernelCase::ByWaits(double remaining, const Loads& after,
                             const std::string& sentence) const {
  if (!has_loads()) {
    return {remaining, sentence +
                           ". This is the most that can be hoped for: without counters, no other "
                           "limit is known. Record with --set full to be sure."};
  }
  const double least = after.highest() / std::max(kReachableLoad, loads.highest());
  if (least <= remaining) return {remaining, sentence + "."};
  return {least, absl::StrCat(sentence, ", until it reaches the limit of ",
                              std::string(UnitName(after.busiest())), ".")};
}

std::string PercentText(double share) { return absl::StrFormat("%.0f%%", 100 * share); }

std::string RoundText(double value) {
  return NumberText(value < 10 ? std::round(10 * value) / 10 : std::round(value));
}

}  // namespace klt::viewer::diagnosis
