// Faults in how a launch fills the GPU.
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cmath>

#include "viewer_cli/analysis/diagnosis/kernels/kernel_rules.h"
#include "viewer_cli/analysis/occupancy/sm_limits.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::diagnosis {
namespace {

constexpr double kLowOccupancy = 0.5;
// Without counters, only a plain case is named: few warps, and too few registers to make up for it.
constexpr double kPlainlyLowOccupancy = 0.25;
constexpr uint32_t kFewRegisters = 64;
// With more waves than this, SMs that end early come from blocks of uneven length.
constexpr double kMostWavesWithTail = 5;

double WarpsPerBlock(const KernelCase& k) { return std::ceil(k.block_threads() / kWarpSize); }

bool IsLimitedBy(const Occupancy& occupancy, Limiter limiter) {
  return std::find(occupancy.limiters.begin(), occupancy.limiters.end(), limiter) !=
         occupancy.limiters.end();
}

KernelClaim PartialWarps(const KernelCase& k, double use) {
  Loads after = k.loads;
  after.ScaleSm(use);
  return {k.ByWaits(use, after, "With full warps, the time falls with the number of warps"),
          absl::StrCat("A block of ",
                       CountOf(static_cast<uint64_t>(k.block_threads()), "thread", "threads"),
                       " leaves ", PercentText(1 - use), " of its warps' lanes empty."),
          "Make the block a multiple of 32 threads, such as 128 or 256."};
}

}  // namespace

// Fewer blocks than SMs. The estimate spreads the work over all SMs, and that of a kernel that
// waits also over all the blocks that fit on an SM.
std::optional<KernelClaim> SmallGrid(const KernelCase& k) {
  if (k.blocks() <= 0 || k.blocks() >= k.sms) return std::nullopt;
  double remaining = k.blocks() / k.sms;
  std::string sentence = "The work spreads over all SMs";
  if (k.IsWaiting() && k.occupancy && !k.IsTunedForTensorCores() && remaining <= 0.5) {
    remaining /= k.occupancy->blocks_per_sm;
    sentence += ", and fills them with warps";
  }
  return KernelClaim{
      k.ByWaits(remaining, k.SpreadLoads(), sentence),
      absl::StrCat("The grid has ", CountOf(static_cast<uint64_t>(k.blocks()), "block", "blocks"),
                   " of ", CountOf(static_cast<uint64_t>(k.block_threads()), "thread", "threads"),
                   ", so ", RoundText(k.sms - k.blocks()), " of ", RoundText(k.sms),
                   " SMs get no work."),
      absl::StrCat("Launch at least ", RoundText(k.sms),
                   " blocks, and better several times as many: give each less work, split a long "
                   "loop or sum across blocks, or batch several launches into one.")};
}

// SMs that end early, through a partial last wave or uneven blocks. After the fix, the kernel takes
// the average SM's active time. Without that counter, the blocks on each SM stand in for it.
std::optional<KernelClaim> TailEffect(const KernelCase& k) {
  if (!k.occupancy || k.sms <= 0 || k.blocks() < k.sms) return std::nullopt;
  const double wave = k.occupancy->blocks_per_sm * k.sms;
  const double waves = k.blocks() / wave;
  // Blocks that share an SM's pipes end when the SM with the most has ended. Blocks that mostly
  // wait take as long however few they are, so a partial wave costs a whole one.
  const double per_sm = k.blocks() / k.sms;
  double remaining = per_sm / std::ceil(per_sm);
  const Amount evenness = k.values["sm__cycles_active.avg"] / k.values["sm__cycles_active.max"];
  if (evenness.is_positive()) remaining = evenness.value;
  const double by_waves = waves > 1 ? waves / std::ceil(waves) : 1;
  if (k.IsWaiting() && !evenness.is_positive()) remaining = std::min(remaining, by_waves);

  const std::string idle = evenness.is_positive()
                               ? " The average SM has work for " + PercentText(evenness.value) +
                                     " as long as the busiest."
                               : "";
  const Estimate estimate =
      k.ByWaits(remaining, k.SpreadLoads(), "The work spreads evenly over the SMs");
  const double explained = std::min(by_waves, per_sm / std::ceil(per_sm));
  if (waves > kMostWavesWithTail || 1 - explained < (1 - remaining) / 2) {
    return KernelClaim{estimate, "Some blocks run far longer than others." + idle,
                       "Even out the blocks: split the long ones, start them first, or let blocks "
                       "take small items from a queue."};
  }
  const double round = waves > 1 ? wave : k.sms;
  return KernelClaim{
      estimate,
      absl::StrCat("The grid has ", RoundText(k.blocks()), " blocks, and ",
                   waves > 1 ? RoundText(wave) + " fit on the GPU at once"
                             : "the GPU " + RoundText(k.sms) + " SMs",
                   ", so the last ", RoundText(std::fmod(k.blocks(), round)),
                   " run on a GPU that is partly idle.", idle),
      absl::StrCat("Make the grid a multiple of ", RoundText(round),
                   " with a grid-stride loop, or cut the work into many more, smaller blocks.")};
}

// A kernel that waits, and has two or more waves but room for few warps; or one with tiny blocks.
// The estimate lets the time fall as the number of warps rises.
std::optional<KernelClaim> LowOccupancy(const KernelCase& k) {
  if (!k.occupancy || k.sms <= 0 || k.blocks() < k.sms) return std::nullopt;
  const double lane_use = k.block_threads() / (WarpsPerBlock(k) * kWarpSize);
  if (lane_use <= kLowOccupancy) return PartialWarps(k, lane_use);

  const Occupancy& fit = *k.occupancy;
  const double share = fit.percent / 100;
  const bool is_low = k.has_loads() ? k.IsWaiting() && share <= kLowOccupancy
                                    : share <= kPlainlyLowOccupancy &&
                                          k.shape.registers_per_thread <= kFewRegisters;
  // More room helps only as far as the grid has blocks to fill it.
  const double waves = k.blocks() / (fit.blocks_per_sm * k.sms);
  if (!is_low || waves < 2) return std::nullopt;

  double gain = std::min(1 / share, waves);
  std::string cause =
      "Blocks of " + CountOf(static_cast<uint64_t>(k.block_threads()), "thread", "threads");
  std::string advice = "Use blocks of 128 to 256 threads.";
  if (IsLimitedBy(fit, Limiter::kSharedMemory)) {
    cause += " with " +
             BytesText(1.0 * k.shape.static_shared_bytes + k.shape.dynamic_shared_bytes) +
             " of shared memory";
    advice =
        "Ask for only the shared memory that a block uses, make its tiles smaller, or let "
        "more threads share them.";
  } else if (IsLimitedBy(fit, Limiter::kRegisters)) {
    gain = std::min(gain, 2.0);  // With less than half of its registers, a kernel spills.
    absl::StrAppend(&cause, " with ", k.shape.registers_per_thread, " registers each");
    advice =
        "Keep fewer values live, unroll less, or cap the registers with __launch_bounds__ as "
        "long as nothing spills.";
  } else if (const double achieved = k["sm__warps_active@active"] / 100; achieved > 0) {
    gain = std::min(1 / achieved, waves);  // Tiny blocks end faster than an SM can start them.
  }
  return KernelClaim{
      k.ByWaits(1 / gain, k.loads,
                absl::StrCat("With ", RoundText(gain), " times the warps, as many waits overlap")),
      absl::StrCat(cause, " leave room for ", fit.warps_per_sm, " of an SM's ",
                   fit.max_warps_per_sm, " warps",
                   k.has_loads() ? ", too few to hide their waits: no unit is above " +
                                       PercentText(k.loads.highest()) + " of its peak."
                                 : "."),
      advice + " `kernelight occupancy` shows what each change allows."};
}

}  // namespace klt::viewer::diagnosis
