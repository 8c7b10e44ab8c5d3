// Faults that leave every unit idle while warps wait.
#include <absl/strings/str_cat.h>

#include <algorithm>

#include "viewer_cli/analysis/diagnosis/kernels/blame.h"
#include "viewer_cli/analysis/diagnosis/kernels/kernel_rules.h"
#include "viewer_cli/analysis/occupancy/sm_limits.h"

namespace klt::viewer::diagnosis {
namespace {

constexpr double kLeastBarrierShare = 0.25;
constexpr double kLeastWaitShare = 0.4;
// What a thread commonly has registers for.
constexpr double kLoadsInFlight = 4;
constexpr double kChains = 8;

std::string WarpsText(const KernelCase& k) {
  return absl::StrCat("An SM has ", RoundText(k["sm__warps_active.avg.per_cycle_active"]),
                      " warps on average, and no unit is above ", PercentText(k.loads.highest()),
                      " of its peak.");
}

std::string GridAdvice(const KernelCase& k) {
  if (!k.occupancy || k.occupancy->waves.value_or(1) > 0.5) return "";
  return absl::StrCat(" More threads would help as well: the grid has ",
                      PercentText(*k.occupancy->waves), " of those that fit on the GPU.");
}

}  // namespace

// Long waits at barriers, in a kernel that waits, is full of barriers, or is serial in a few
// threads. The estimate ends those waits.
std::optional<KernelClaim> BarrierStalls(const KernelCase& k) {
  const double share = k.Stall("barrier");
  Loads after = k.loads;
  // Barriers run in a unit of their own, which enough of them fill.
  const bool fills_unit = k.loads.busiest() == Unit::kOtherInSm;
  after[Unit::kOtherInSm] = 0;
  // Work that a few threads do for the block takes fewer instructions once it is spread.
  const double lane_use = k["smsp__thread_inst_executed_per_inst_executed.ratio"] / kWarpSize;
  const bool is_serial = share > 0.5 && lane_use > 0 && lane_use < 0.5;
  if (is_serial) after.ScaleSm(lane_use);
  if (share < kLeastBarrierShare || !(k.IsWaiting() || fills_unit || is_serial))
    return std::nullopt;
  return KernelClaim{
      k.ByWaits(1 - share - (fills_unit ? k.Stall("mio_throttle") : 0), after,
                "The waits at barriers end"),
      absl::StrCat("Warps spend ", PercentText(share),
                   " of their time at barriers, waiting for the slowest of their block. ",
                   fills_unit ? "There are so many that the unit that runs them is the busiest."
                              : WarpsText(k)),
      "Spread the work before the barrier over all warps, rather than leaving it to one thread or "
      "warp. Within a warp, use shuffles, which need no barrier. Drop barriers that guard nothing, "
      "and prefer smaller blocks.",
      LineWaitedFor(k.code, Operation::kBarrier, "barrier")};
}

// The estimate overlaps the waits of kLoadsInFlight loads. The last load before the longest wait is
// blamed.
std::optional<KernelClaim> MemoryLatency(const KernelCase& k) {
  const double share = k.Stall("long_scoreboard");
  if (share < kLeastWaitShare || !k.IsWaiting()) return std::nullopt;
  return KernelClaim{
      k.ByWaits(1 - share + share / kLoadsInFlight, k.loads,
                "With four times the bytes in flight, those waits fall to a quarter"),
      absl::StrCat("Warps spend ", PercentText(share),
                   " of their time waiting for loads, with too few in flight to keep memory busy. ",
                   WarpsText(k)),
      "Have each thread ask for more before it waits: load wider types such as float4, unroll so "
      "that several loads come before the first use, and mark pointers __restrict__. Where one "
      "load gives the next address, follow several chains at once." +
          GridAdvice(k),
      LineWaitedFor(k.code, Operation::kGlobalLoad, "long_scoreboard")};
}

// The estimate overlaps the waits of kChains independent chains of arithmetic.
std::optional<KernelClaim> DependencyStalls(const KernelCase& k) {
  const double share = k.Stall("wait") + k.Stall("short_scoreboard");
  if (share < kLeastWaitShare || !k.IsWaiting()) return std::nullopt;
  return KernelClaim{
      k.ByWaits(1 - share + share / kChains, k.loads,
                "With eight independent chains in a thread, those waits overlap"),
      absl::StrCat("Warps spend ", PercentText(share),
                   " of their time waiting for the result of their last instruction. ",
                   WarpsText(k)),
      "Break the chain: keep several independent sums, or work on several elements at once, and "
      "unroll so that their steps interleave." +
          GridAdvice(k),
      HeaviestLine(k.code, [&](const Instruction& instruction) {
        return SamplesOf(k.code, instruction.cost, "wait") +
               SamplesOf(k.code, instruction.cost, "short_scoreboard");
      })};
}

}  // namespace klt::viewer::diagnosis
