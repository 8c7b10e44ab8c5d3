#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace klt::viewer {

// Below this on every unit, no throughput limits the kernel.
inline constexpr double kBusyPercent = 60;
// A unit explains a throughput, which is the maximum over several, if it comes this close.
inline constexpr double kShareThatExplains = 0.9;

// Tensor cores read their operands from shared memory, which is then as busy as they are.
inline bool TensorCoresExplain(double tensor, double highest) {
  return tensor >= kShareThatExplains * highest;
}

// Throughputs in percent of the peak.
struct KernelLoad {
  std::optional<double> compute{};
  std::optional<double> memory{};
  std::optional<double> l1{};
  std::optional<double> l2{};
  std::optional<double> dram{};
  std::optional<double> tensor{};
  std::optional<double> duration_ns{};
  // The launch against the GPU: blocks for each SM, and threads for each that it can hold.
  std::optional<double> blocks_per_sm{};
  std::optional<double> share_of_thread_slots{};
};

// What limits the kernel: "compute", "tensor", "memory (L1)", "memory (L2)", "memory (DRAM)",
// "memory", "too small" or "latency". Nothing without both throughputs.
std::optional<std::string> Verdict(const KernelLoad& load);

enum class L2Fit : uint8_t { kFitted, kPartly, kExceeded };

// Whether a kernel's data stayed in L2 from one pass of its replay to the next.
L2Fit FitInL2(double dram_bytes, double l2_bytes, double l2_hit_percent);

}  // namespace klt::viewer
