#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace klt::viewer {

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

}  // namespace klt::viewer
