#include "viewer_cli/analysis/diagnosis/kernels/judgement.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>

#include "viewer_cli/analysis/counters/verdict.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::diagnosis {
namespace {

// Starting a kernel and draining it take about this long, whatever its code.
constexpr double kFixedNs = 3'000;
constexpr double kLeastSpeedup = 1.2;
// Waves that end unevenly are the rule with large tiles, and no other tile is sure to be faster.
constexpr double kLeastSpeedupOfTunedKernel = 1.5;

constexpr double kIdleTensorLoad = 0.2;

// What a fault does. Its other signs are no findings of their own.
enum Effect : uint8_t {
  kNone = 0,
  kSlowLoads = 1,
  kRepeatedLoads = 2,
  kSlowArithmetic = 4,
  kIdleLanes = 8,
  kSlowWarps = 16,
};

struct KernelRule {
  const char* name;
  const char* title;
  std::optional<KernelClaim> (*run)(const KernelCase&);
  int causes = kNone;
  Effect is_sign_of = kNone;
  bool judges_tuned_kernels = false;
};

// Causes come before their symptoms.
constexpr auto kRules = std::to_array<KernelRule>({
    {"atomic_contention", "Atomics contend for few addresses", AtomicContention,
     kSlowLoads | kRepeatedLoads | kSlowArithmetic | kIdleLanes | kSlowWarps, kNone, true},
    {"local_memory", "A thread's data lives in local memory", LocalMemory,
     kSlowLoads | kRepeatedLoads, kNone, true},
    {"uncoalesced_access", "Global accesses are not coalesced", UncoalescedAccess,
     kSlowLoads | kRepeatedLoads, kNone, true},
    {"bank_conflicts", "Shared memory has bank conflicts", BankConflicts, kSlowArithmetic, kNone,
     true},
    {"fp64", "Arithmetic is in double precision", Fp64, kSlowArithmetic},
    {"small_grid", "The grid leaves SMs idle", SmallGrid, kSlowLoads | kSlowArithmetic, kNone,
     true},
    {"tail_effect", "The last blocks run on an idle GPU", TailEffect, kNone, kNone, true},
    {"low_occupancy", "Too few threads fit on an SM", LowOccupancy, kSlowLoads | kSlowArithmetic},
    {"barrier_stalls", "Warps wait at barriers", BarrierStalls, kSlowArithmetic | kIdleLanes,
     kSlowWarps},
    {"divergence", "Threads of a warp take different paths", Divergence, kSlowArithmetic,
     kIdleLanes},
    {"low_reuse", "The same data is loaded again and again", LowReuse, kSlowLoads, kRepeatedLoads},
    {"memory_latency", "Too few loads are in flight", MemoryLatency, kNone, kSlowLoads},
    {"dependency_stalls", "Each instruction waits for the last", DependencyStalls, kNone,
     kSlowArithmetic},
});

double SpeedupOf(const Estimate& estimate, double duration_ns) {
  if (duration_ns <= kFixedNs) return 1;
  return duration_ns / (kFixedNs + std::max(0.0, estimate.remaining) * (duration_ns - kFixedNs));
}

const char* BeyondLimit(Unit unit) {
  switch (unit) {
    case Unit::kDram:
    case Unit::kL2:
    case Unit::kLink:
      return "Only moving fewer bytes would help, as by fusing kernels or using narrower types.";
    case Unit::kL1:
    case Unit::kLoadStore:
      return "Only fewer or wider accesses would help, as by keeping more values in registers.";
    case Unit::kTensor:
      return "Only less arithmetic or a narrower type would help.";
    default:
      return "Only fewer instructions would help.";
  }
}

}  // namespace

std::vector<KernelFault> FaultsOf(const KernelCase& k, double duration_ns) {
  const bool is_tuned = k.IsTunedForTensorCores();
  std::vector<KernelFault> faults;
  int explained = kNone;
  for (const KernelRule& rule : kRules) {
    if ((explained & rule.is_sign_of) != 0 || (is_tuned && !rule.judges_tuned_kernels)) continue;
    std::optional<KernelClaim> claim = rule.run(k);
    if (!claim) continue;
    const double speedup = SpeedupOf(claim->estimate, duration_ns);
    if (!(speedup >= (is_tuned ? kLeastSpeedupOfTunedKernel : kLeastSpeedup))) continue;
    explained |= rule.causes;
    faults.push_back({rule.name, rule.title, *std::move(claim), speedup});
  }
  std::stable_sort(faults.begin(), faults.end(), [](const KernelFault& a, const KernelFault& b) {
    return a.speedup > b.speedup;
  });
  return faults;
}

Soundness SoundnessOf(const KernelCase& k, double duration_ns) {
  if (!k.has_loads())
    return {.text = "Its counters are too few to judge it. Record with --set full."};
  const Loads loads = k.SpreadLoads();
  const Unit busiest =
      TensorCoresExplain(loads[Unit::kTensor], loads.highest()) ? Unit::kTensor : loads.busiest();
  const std::string unit(UnitName(busiest));
  const std::string load = PercentText(loads[busiest]);
  if (loads[busiest] >= kLoadAtLimit) {
    return {unit, absl::StrCat("At the limit of ", unit, ": ", load, " of the peak. ",
                               BeyondLimit(busiest))};
  }
  if (k.IsTunedForTensorCores() && loads[Unit::kTensor] < kIdleTensorLoad) {
    return {.text = absl::StrCat("Built for the tensor cores, but they are at only ",
                                 PercentText(loads[Unit::kTensor]), " of their peak",
                                 busiest != Unit::kTensor ? ", and " + unit + " at " + load : "",
                                 ". Its matrices are too small or too narrow to fill them.")};
  }
  if (k.IsTunedForTensorCores()) {
    return {.text = absl::StrCat("A tuned tensor-core kernel: the tensor cores are at ",
                                 PercentText(loads[Unit::kTensor]), " of their peak",
                                 busiest != Unit::kTensor ? ", and " + unit + " at " + load : "",
                                 ". Its few warps and their waits are by design.")};
  }
  if (duration_ns < 3 * kFixedNs) {
    return {.text = "At " + DurationText(duration_ns) +
                    ", it is too short to gain from tuning. Give a launch more work, or fuse it "
                    "with others."};
  }
  return {.text = absl::StrCat("No rule would save a sixth of its time. The highest load is on ",
                               unit, ": ", load, " of the peak.")};
}

}  // namespace klt::viewer::diagnosis
