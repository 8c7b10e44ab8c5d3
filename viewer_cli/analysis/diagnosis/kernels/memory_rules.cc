// Faults that give the memory system needless work.
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include <algorithm>

#include "viewer_cli/analysis/diagnosis/kernels/blame.h"
#include "viewer_cli/analysis/diagnosis/kernels/kernel_rules.h"

namespace klt::viewer::diagnosis {
namespace {

constexpr double kSectorBytes = 32;
constexpr double kSectorsPerWavefront = 4;
// Less waste than this comes with unaligned rows, halos and L1's own arbitration.
constexpr double kLeastWaste = 1.0 / 3;
constexpr double kContendedAtomicLoad = 0.1;
constexpr double kFullQueueShare = 0.1;
constexpr double kLeastReuse = 4;
constexpr double kReuseOfATile = 8;  // What tiling commonly gets in registers.

// Accesses of one kind, such as "global_op_ld", as L1 counts them.
struct Traffic {
  double requests = 0;
  double sectors = 0;
};

Traffic TrafficOf(const KernelCase& k, std::initializer_list<const char*> kinds) {
  Traffic traffic;
  for (const char* kind : kinds) {
    traffic.requests += k[absl::StrCat("l1tex__t_requests_pipe_lsu_mem_", kind, ".sum")];
    traffic.sectors += k[absl::StrCat("l1tex__t_sectors_pipe_lsu_mem_", kind, ".sum")];
  }
  return traffic;
}

// `counter` is "pipe_lsu_wavefronts" or "bank_conflicts_pipe_lsu".
double OfShared(const KernelCase& k, const char* counter, const char* operation) {
  return k[absl::StrCat("l1tex__data_", counter, "_mem_shared_op_", operation, ".sum")];
}

// L1 serves one wavefront a cycle, of global, local or shared memory.
double Wavefronts(const KernelCase& k) {
  return k["l1tex__data_pipe_lsu_wavefronts@elapsed"] / 100 * k["l1tex__cycles_elapsed.sum"];
}

double CachedShareOfL1(const KernelCase& k) {
  double shared = 0;
  for (const char* op : {"ld", "st", "atom"}) shared += OfShared(k, "pipe_lsu_wavefronts", op);
  return std::max(0.0, 1 - Ratio(shared, Wavefronts(k)));
}

double L2Sectors(const KernelCase& k, const char* direction) {
  return k[absl::StrCat("lts__t_sectors_srcunit_tex_op_", direction, ".sum")];
}

// Leaves the levels behind L1 no more traffic than so many sectors each way make.
void LimitTraffic(const KernelCase& k, double reads, double writes, Loads& loads) {
  const double l2_reads = L2Sectors(k, "read");
  const double l2_writes = L2Sectors(k, "write");
  const double atomics = TrafficOf(k, {"global_op_atom", "global_op_red"}).sectors;
  const double kept = std::min(reads, l2_reads) + std::min(writes, l2_writes) + atomics;
  loads.Scale({Unit::kLink, Unit::kL2}, Ratio(kept, l2_reads + l2_writes + atomics));
  const double dram_bytes = std::min(k["dram__bytes_read.sum"], (reads + atomics) * kSectorBytes) +
                            std::min(k["dram__bytes_write.sum"], (writes + atomics) * kSectorBytes);
  loads[Unit::kDram] *= Ratio(dram_bytes, k.dram_bytes());
}

// Takes so many memory instructions off the load/store pipe and the schedulers.
void DropInstructions(const KernelCase& k, double count, Loads& loads) {
  const double share = std::min(1.0, Ratio(count, k.instructions()));
  // The pipe's peak is half of the schedulers'.
  loads[Unit::kLoadStore] =
      std::max(0.0, loads[Unit::kLoadStore] - 2 * share * loads[Unit::kIssue]);
  loads[Unit::kIssue] *= 1 - share;
}

// Where L1's queue is full, the waits for memory come from the traffic, whatever the loads say.
// `share` of the traffic ends.
Estimate ByLessTraffic(const KernelCase& k, double share, bool causes_waits, const Loads& after,
                       const std::string& fix) {
  Estimate relief = k.ByRelief(after, fix);
  if (!causes_waits && k.Stall("lg_throttle") < kFullQueueShare) return relief;
  const double waits = k.Stall("long_scoreboard") + k.Stall("lg_throttle") + k.Stall("drain");
  const Estimate waiting = k.ByWaits(1 - share * waits, after,
                                     fix + ", the waits for memory fall by " + PercentText(share));
  return waiting.remaining < relief.remaining ? waiting : relief;
}

// A few warps each wait for one round trip, however many sectors it brings.
bool IsBoundByRoundTrips(const KernelCase& k) {
  return k.loads.highest() < 0.4 && k.Stall("long_scoreboard") > 0.8 && k.blocks() >= k.sms &&
         k["sm__warps_active@active"] < 25;
}

struct Coalescing : Traffic {
  double ideal_sectors = 0;
  double excess() const { return sectors - ideal_sectors; }
};

// Threads that read one word together leave most of its sector unused, but need no second.
Coalescing CoalescingOf(const KernelCase& k, const char* kind) {
  const Traffic traffic = TrafficOf(k, {kind});
  const Amount used =
      k.values[absl::StrCat("smsp__sass_average_data_bytes_per_sector_mem_", kind, ".ratio")];
  const double full = used.is_positive() ? used.value / kSectorBytes : 1;
  return {traffic, std::min(traffic.sectors, std::max(traffic.requests, traffic.sectors * full))};
}

std::string CoalescingText(const char* what, const Coalescing& access) {
  if (access.excess() <= kLeastWaste * access.sectors) return "";
  return absl::StrCat("A warp's global ", what, " touches ",
                      RoundText(access.sectors / access.requests), " sectors of 32 B where ",
                      RoundText(access.ideal_sectors / access.requests), " would do. ");
}

std::optional<KernelClaim> GlobalAtomics(const KernelCase& k) {
  const Traffic atomics = TrafficOf(k, {"global_op_atom", "global_op_red"});
  if (atomics.requests <= 0) return std::nullopt;
  const Traffic others = TrafficOf(k, {"global_op_ld", "global_op_st"});
  // L1 counts a sector for each thread where they meet on one address.
  Loads after = k.loads;
  after[Unit::kAtomics] = 0;
  const double kept = others.sectors / (atomics.sectors + others.sectors);
  after.Scale({Unit::kLink, Unit::kL2}, kept);
  if (k.IsWaiting()) after[Unit::kL1] *= 1 - CachedShareOfL1(k) * (1 - kept);
  // A unit that waits for its own last result is full at a fraction of its peak.
  const bool is_bound =
      k.loads[Unit::kAtomics] >= std::max(kContendedAtomicLoad, 0.75 * k.loads.highest());
  const Estimate estimate = is_bound ? k.ByWaits(0, after, "With few atomics, the kernel speeds up")
                                     : k.ByRelief(after, "With few atomics");
  return KernelClaim{
      estimate,
      absl::StrCat("Warps issue ", RoundText(atomics.requests),
                   " global atomics. L2 does those on one address in turn, and its busiest atomic "
                   "unit is at ",
                   PercentText(k.loads[Unit::kAtomics]), " of its peak."),
      "Combine values first: in a register, then across the warp with __shfl_down_sync or in "
      "shared memory, so that a block issues one atomic for each address.",
      LineWithMost(k.code, Operation::kGlobalAtomic)};
}

std::optional<KernelClaim> SharedAtomics(const KernelCase& k) {
  const double atomics = k["smsp__inst_executed_op_shared_atom.sum"];
  const double wavefronts = OfShared(k, "pipe_lsu_wavefronts", "atom");
  if (atomics <= 0) return std::nullopt;
  Loads after = k.loads;
  after[Unit::kL1] *= std::max(0.0, 1 - Ratio(wavefronts - atomics, Wavefronts(k)));
  return KernelClaim{
      k.ByRelief(after, "With atomics that do not collide"),
      absl::StrCat("Warps issue ", RoundText(atomics), " atomics on shared memory, which take ",
                   RoundText(wavefronts / atomics),
                   " wavefronts each: threads of a warp meet on one address or bank."),
      "Combine values across the warp with __shfl_down_sync first, or give each warp or lane a "
      "copy of its own. Atomics on shared floats are retried until they succeed.",
      LineWithMost(k.code, Operation::kSharedAtomic)};
}

}  // namespace

// Loads or stores of which a third of the sectors are excess. The estimate assumes that no level of
// memory moves more than the sectors that are needed.
std::optional<KernelClaim> UncoalescedAccess(const KernelCase& k) {
  const Coalescing reads = CoalescingOf(k, "global_op_ld");
  const Coalescing writes = CoalescingOf(k, "global_op_st");
  const double sectors = reads.sectors + writes.sectors;
  double waste = Ratio(reads.excess() + writes.excess(), sectors);
  if (k.code.Has(Tally::kExcessGlobalSectors)) {  // Exact, where the other is of averages.
    waste = std::min(waste, Ratio(1.0 * k.code.total[Tally::kExcessGlobalSectors],
                                  1.0 * k.code.total[Tally::kGlobalSectors]));
  } else if (std::max(Ratio(reads.sectors, reads.requests),
                      Ratio(writes.sectors, writes.requests)) <= kSectorsPerWavefront) {
    return std::nullopt;  // Averages cannot tell so few from words that threads share.
  }
  const std::string evidence = CoalescingText("load", reads) + CoalescingText("store", writes);
  if (evidence.empty() || waste <= kLeastWaste / 2 || IsBoundByRoundTrips(k)) return std::nullopt;

  Loads after = k.loads;
  const double local = TrafficOf(k, {"local_op_ld", "local_op_st"}).sectors;
  const double cached = CachedShareOfL1(k) * sectors / (sectors + local);
  const double needed =
      std::max(reads.requests + writes.requests, (1 - waste) * sectors / kSectorsPerWavefront);
  after[Unit::kL1] *= 1 - cached + std::min(cached, Ratio(needed, Wavefronts(k)));
  LimitTraffic(k, reads.ideal_sectors + local, writes.ideal_sectors + local, after);
  return KernelClaim{
      ByLessTraffic(k, waste, /*causes_waits=*/false, after, "Without the excess sectors"),
      absl::StrCat(evidence, PercentText(waste), " of all sectors are excess."),
      "Let neighbouring threads touch neighbouring addresses: have threadIdx.x step along the "
      "innermost dimension, and turn an array of structs into a struct of arrays. Where the order "
      "cannot change, go through a tile in shared memory, or sort the indices.",
      LineWithMost(k.code, Tally::kExcessGlobalSectors)};
}

// A third of shared memory's wavefronts are excess. The estimate takes those off L1.
std::optional<KernelClaim> BankConflicts(const KernelCase& k) {
  const auto both = [&](const char* counter) {
    return OfShared(k, counter, "ld") + OfShared(k, counter, "st");
  };
  const double wavefronts = both("pipe_lsu_wavefronts");
  double excess = both("bank_conflicts_pipe_lsu");
  // The hardware also counts the cycles that shared memory loses to other clients of L1.
  if (k.code.Has(Tally::kExcessSharedWavefronts)) {
    excess = std::min(excess, 1.0 * k.code.total[Tally::kExcessSharedWavefronts]);
  }
  if (excess <= kLeastWaste * wavefronts || excess >= wavefronts) return std::nullopt;

  Loads after = k.loads;
  after[Unit::kL1] *= std::max(0.0, 1 - Ratio(excess, Wavefronts(k)));
  // The evidence keeps to one source, so that a section of `details` has both of its figures.
  const auto ideal = static_cast<double>(k.code.total[Tally::kIdealSharedWavefronts]);
  const double taken = ideal > 0 ? 1.0 * k.code.total[Tally::kSharedWavefronts] : wavefronts;
  const double needed = ideal > 0 ? ideal : wavefronts - excess;
  return KernelClaim{
      k.ByRelief(after, "Without the conflicts"),
      absl::StrCat("Shared memory takes ", RoundText(taken), " wavefronts, ",
                   absl::StrFormat("%.3g", taken / needed),
                   " times as many as needed: threads of a warp ask one bank for different words."),
      "Let a warp's threads use different banks, of which there are 32 of 4 B: pad each row by one "
      "element (tile[32][33]), index with threadIdx.x innermost, or swizzle the column with the "
      "row.",
      HeaviestLine(k.code, [](const Instruction& instruction) {
        const bool is_atomic = OperationOf(instruction) == Operation::kSharedAtomic;
        return is_atomic ? 0 : 1.0 * instruction.cost[Tally::kExcessSharedWavefronts];
      })};
}

// The estimate drops the instructions and the traffic of local memory. In a kernel that waits, its
// share of the waits for memory ends.
std::optional<KernelClaim> LocalMemory(const KernelCase& k) {
  const Traffic local = TrafficOf(k, {"local_op_ld", "local_op_st"});
  if (local.requests <= 0) return std::nullopt;
  const Traffic reads = TrafficOf(k, {"global_op_ld"});
  const Traffic writes = TrafficOf(k, {"global_op_st"});
  const double share = Ratio(local.sectors, local.sectors + reads.sectors + writes.sectors);

  Loads after = k.loads;
  after[Unit::kL1] *= 1 - CachedShareOfL1(k) * share;
  DropInstructions(k, local.requests, after);
  LimitTraffic(k, reads.sectors, writes.sectors, after);
  return KernelClaim{
      ByLessTraffic(k, share, k.IsWaiting(), after, "With that data in registers"),
      absl::StrCat(PercentText(Ratio(local.requests, k.instructions())),
                   " of the instructions load or store local memory, which makes ",
                   PercentText(share), " of the sectors through L1. A thread has ",
                   k.shape.registers_per_thread, " registers."),
      "An array leaves the registers if an index is unknown at compile time: unroll with constant "
      "bounds, or move it to shared memory. If `nvcc -Xptxas -v` reports spills instead, relax "
      "__launch_bounds__ or -maxrregcount, or keep fewer values live.",
      LineWithMost(k.code, Tally::kLocalSectors)};
}

// An atomic unit of L2 that is about the busiest unit, or atomics that keep L2 or shared memory
// busy. After the fix, only the other units' work remains. The estimate is weakest in shared
// memory.
std::optional<KernelClaim> AtomicContention(const KernelCase& k) {
  std::optional<KernelClaim> global = GlobalAtomics(k);
  std::optional<KernelClaim> shared = SharedAtomics(k);
  const bool is_shared_worse =
      !global || (shared && shared->estimate.remaining < global->estimate.remaining);
  return is_shared_worse ? shared : global;
}

// The same global data is loaded again and again, and global loads outnumber shared ones. The
// estimate lets each load serve up to kReuseOfATile uses.
std::optional<KernelClaim> LowReuse(const KernelCase& k) {
  const double count = k["sass__inst_executed_global_loads"];
  const double sectors = TrafficOf(k, {"global_op_ld"}).sectors;
  // Data may lie in L2 from an earlier run, so little traffic to DRAM alone proves no reuse.
  const double most_bytes = k["dram__bytes_read.sum"] + k["device__attribute_l2_cache_size"];
  const double misses = 1 - k["l1tex__t_sector_hit_rate.pct"] / 100;
  const double reuse =
      std::max(1 / std::max(misses, 1e-3), Ratio(sectors * kSectorBytes, most_bytes));
  if (reuse < kLeastReuse || count <= k["sass__inst_executed_shared_loads"]) return std::nullopt;

  const double kept = 1 / std::min(reuse, kReuseOfATile);
  Loads after = k.loads;
  DropInstructions(k, count * (1 - kept), after);
  after[Unit::kL1] *= 1 - CachedShareOfL1(k) * (1 - kept);
  after.Scale({Unit::kLink, Unit::kL2, Unit::kOtherInSm}, kept);
  return KernelClaim{
      k.ByRelief(after, absl::StrCat("With each load used ", RoundText(1 / kept), " times")),
      absl::StrCat(PercentText(Ratio(count, k.instructions())),
                   " of the instructions are global loads, and they fetch the same data at least ",
                   RoundText(reuse), " times over. L1 serves ", PercentText(1 - misses),
                   " of the sectors."),
      "Load a value once and use it many times: stage tiles in shared memory, and let each thread "
      "compute several outputs from values that it keeps in registers.",
      LineWithMost(k.code, Operation::kGlobalLoad)};
}

}  // namespace klt::viewer::diagnosis
