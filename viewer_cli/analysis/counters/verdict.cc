#include "viewer_cli/analysis/counters/verdict.h"

#include <algorithm>

namespace klt::viewer {
namespace {

// Ramping up and down takes a few microseconds, which is most of a kernel this short.
constexpr double kBriefNs = 10'000;

std::string MemoryVerdict(const KernelLoad& load) {
  const double l1 = load.l1.value_or(0);
  const double l2 = load.l2.value_or(0);
  const double dram = load.dram.value_or(0);
  const double needed = kShareThatExplains * load.memory.value_or(0);
  // Traffic to DRAM passes the caches too, so the farthest busy level is the cause.
  if (dram >= needed) return "memory (DRAM)";
  if (l2 >= needed && l2 >= l1) return "memory (L2)";
  return l1 >= needed ? "memory (L1)" : "memory";
}

}  // namespace

std::optional<std::string> Verdict(const KernelLoad& load) {
  if (!load.compute || !load.memory) return std::nullopt;
  if (const double highest = std::max(*load.compute, *load.memory); highest >= kBusyPercent) {
    if (TensorCoresExplain(load.tensor.value_or(0), highest)) return "tensor";
    return *load.memory >= *load.compute ? MemoryVerdict(load) : "compute";
  }
  const bool leaves_sms_idle = load.blocks_per_sm.value_or(1) < kShareThatExplains;
  const bool is_one_brief_wave =
      load.share_of_thread_slots.value_or(1) < 1 && load.duration_ns.value_or(kBriefNs) < kBriefNs;
  return leaves_sms_idle || is_one_brief_wave ? "too small" : "latency";
}

L2Fit FitInL2(double dram_bytes, double l2_bytes, double l2_hit_percent) {
  if (dram_bytes > l2_bytes / 2) return L2Fit::kExceeded;
  // Replay itself adds DRAM traffic: up to a ninth of L2's size was seen on an H100.
  const bool is_only_replays = dram_bytes < l2_bytes / 4 && l2_hit_percent >= 80;
  return is_only_replays || dram_bytes < l2_bytes / 100 ? L2Fit::kFitted : L2Fit::kPartly;
}

}  // namespace klt::viewer
