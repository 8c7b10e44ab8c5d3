#include "viewer_cli/analysis/diagnosis/kernels/loads.h"

#include <algorithm>
#include <string>

#include "viewer_cli/analysis/counters/verdict.h"

namespace klt::viewer::diagnosis {

std::string_view UnitName(Unit unit) {
  constexpr std::array<std::string_view, kUnits> kNames = {"instruction issue",
                                                           "the integer pipes",
                                                           "the FP32 pipe",
                                                           "the FP64 pipe",
                                                           "the special function pipe",
                                                           "the tensor cores",
                                                           "the load/store pipe",
                                                           "the SMs' other units",
                                                           "L1 and shared memory",
                                                           "the links to L2",
                                                           "L2",
                                                           "L2's atomic units",
                                                           "DRAM"};
  return kNames[static_cast<size_t>(unit)];
}

Loads::Loads(const LaunchValues& values, double sm_activity) {
  const auto share = [&](const char* counter) {
    return std::max(0.0, values[std::string(counter) + "@elapsed"].value / 100);
  };
  Loads& loads = *this;
  // The basic set has the count of instructions, but not their rate. An SM issues four a cycle.
  const Amount slots = values["sm__cycles_elapsed.max"] * values["launch__sm_count"] * 4;
  loads[Unit::kIssue] =
      std::max(share("sm__issue_active"), (values["smsp__inst_executed.sum"] / slots).value);
  loads[Unit::kInteger] =
      std::max(share("sm__pipe_alu_cycles_active"), share("sm__pipe_fmaheavy_cycles_active"));
  loads[Unit::kFp32] = share("sm__pipe_fma_cycles_active");
  loads[Unit::kFp64] = share("sm__pipe_fp64_cycles_active");
  loads[Unit::kSpecial] = share("sm__inst_executed_pipe_xu");
  loads[Unit::kTensor] = share("sm__pipe_tensor_cycles_active");
  loads[Unit::kLoadStore] = share("sm__inst_executed_pipe_lsu");
  if (highest() < kShareThatExplains * share("sm__throughput")) {
    loads[Unit::kOtherInSm] = share("sm__throughput");
  }
  loads[Unit::kLink] = std::max(share("l1tex__m_l1tex2xbar_req_cycles_active"),
                                share("l1tex__m_xbar2l1tex_read_sectors"));
  loads[Unit::kL1] = share("l1tex__data_pipe_lsu_wavefronts");
  if (std::max({loads[Unit::kL1], loads[Unit::kLink], loads[Unit::kLoadStore]}) <
      kShareThatExplains * share("l1tex__throughput")) {
    loads[Unit::kL1] = share("l1tex__throughput");
  }
  ScaleSm(1 / sm_activity);
  loads[Unit::kL2] = share("lts__throughput");
  // Atomics on one address all go to one slice of L2.
  loads[Unit::kAtomics] = std::max(
      share("lts__d_atomic_input_cycles_active"),
      values["lts__d_atomic_input_cycles_active.max.pct_of_peak_sustained_elapsed"].value / 100);
  loads[Unit::kDram] = share("gpu__dram_throughput");
  for (double& load : shares_) load = std::min(load, 1.0);
}

void Loads::Scale(std::initializer_list<Unit> units, double factor) {
  for (const Unit unit : units) (*this)[unit] *= factor;
}

void Loads::ScaleSm(double factor) {
  for (size_t i = 0; IsInSm(static_cast<Unit>(i)); ++i) shares_[i] *= factor;
}

Unit Loads::busiest() const {
  return static_cast<Unit>(std::max_element(shares_.begin(), shares_.end()) - shares_.begin());
}

}  // namespace klt::viewer::diagnosis
