// Faults that give the SMs' pipes needless work.
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cmath>

#include "viewer_cli/analysis/diagnosis/kernels/blame.h"
#include "viewer_cli/analysis/diagnosis/kernels/kernel_rules.h"
#include "viewer_cli/analysis/occupancy/sm_limits.h"

namespace klt::viewer::diagnosis {
namespace {

constexpr double kMostLanesOfDivergence = 0.8;

// The share of the warps' time that is left if each instruction runs with all `lanes`.
std::optional<double> SampledLaneUse(const CodeProfile& code, double lanes) {
  if (code.total[Tally::kSamples] == 0 || !code.Has(Tally::kThreadInstructions)) return {};
  double used = 0;
  for (const Instruction& instruction : code.instructions) {
    const CodeCost& cost = instruction.cost;
    const double use =
        Ratio(1.0 * cost[Tally::kThreadInstructions], lanes * cost[Tally::kInstructions]);
    used += cost[Tally::kSamples] * (use > 0 ? std::min(use, 1.0) : 1);
  }
  return used / code.total[Tally::kSamples];
}

}  // namespace

// The estimate takes the idle lanes' share off the SM. In a kernel that waits, it shrinks each
// instruction's stall samples by that share. The branch that splits most often is blamed.
std::optional<KernelClaim> Divergence(const KernelCase& k) {
  // A block that does not fill its last warp is a matter for low_occupancy.
  const double lanes = Ratio(k.block_threads(), std::ceil(k.block_threads() / kWarpSize));
  const double active = k["smsp__thread_inst_executed_per_inst_executed.ratio"];
  const double use = Ratio(active, lanes);
  if (use <= 0 || use > kMostLanesOfDivergence) return std::nullopt;

  Loads after = k.loads;
  after.Scale({Unit::kIssue, Unit::kInteger, Unit::kFp32, Unit::kFp64, Unit::kSpecial,
               Unit::kLoadStore, Unit::kOtherInSm},
              use);
  Estimate estimate = k.ByRelief(after, "With full warps");
  if (const auto sampled = SampledLaneUse(k.code, lanes); sampled && k.IsWaiting()) {
    estimate = k.ByWaits(*sampled, after,
                         "With full warps, each instruction's time shrinks by its idle lanes");
  }
  return KernelClaim{
      estimate,
      absl::StrCat("An instruction runs for ", RoundText(active), " of a warp's ", RoundText(lanes),
                   " threads on average: where they take different paths or loop for different "
                   "lengths, the warp runs each in turn."),
      "Let the threads of a warp take the same path: sort or group the work by kind or length, "
      "branch on the warp's index rather than the thread's, or let a whole warp share one item.",
      LineWithMost(k.code, Tally::kDivergentBranches)};
}

// The estimate assumes that these instructions run as FP32, and that their conversions are no
// longer needed. It is too low for library functions on doubles.
std::optional<KernelClaim> Fp64(const KernelCase& k) {
  const double doubles = k["smsp__sass_thread_inst_executed_op_fp64_pred_on.sum"];
  if (doubles <= 0) return std::nullopt;
  const double conversions = k["smsp__sass_thread_inst_executed_op_conversion_pred_on.sum"];
  const double all = k.instructions() * k["smsp__thread_inst_executed_per_inst_executed.ratio"];
  // A double operation on floats takes at most three conversions.
  const double converting = std::min(conversions, 3 * doubles);

  Loads after = k.loads;
  after[Unit::kFp64] = 0;
  after[Unit::kFp32] += k.loads[Unit::kIssue] * Ratio(doubles, all);
  // Conversions run in the special function pipe, at an eighth of the schedulers' rate.
  after[Unit::kSpecial] =
      std::max(0.0, after[Unit::kSpecial] - 8 * k.loads[Unit::kIssue] * Ratio(converting, all));
  // A double fills two registers, so about one other instruction moves halves for each operation.
  const double moves = std::clamp(all - doubles - converting, 0.0, doubles);
  const double kept = std::max(0.0, 1 - Ratio(converting + moves, all));
  after.Scale({Unit::kIssue, Unit::kInteger, Unit::kSpecial}, kept);
  const bool converts = converting > doubles / 100;
  return KernelClaim{
      k.ByRelief(after, "In single precision"),
      absl::StrCat(
          PercentText(Ratio(doubles, all)), " of the instructions are in double precision",
          converts ? ", and " + PercentText(Ratio(converting, all)) + " convert" : "",
          ". The FP64 pipe is at ", PercentText(k.loads[Unit::kFp64]), " of its peak",
          converts ? ", and the pipe that converts at " + PercentText(k.loads[Unit::kSpecial]) : "",
          "."),
      converts ? "Floats are widened to doubles and back, most likely by accident. Write constants "
                 "as 0.5f, and call sinf, expf and sqrtf or pass them floats."
               : "Use float if its seven digits are enough. If the result needs doubles, the "
                 "kernel is at this GPU's limit for them.",
      LineWithMost(k.code, Operation::kFp64)};
}

}  // namespace klt::viewer::diagnosis
