// Runs the rules on one kernel, and tells causes from their symptoms.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "viewer_cli/analysis/diagnosis/kernels/kernel_rules.h"

namespace klt::viewer::diagnosis {

// From this share of its peak on, a unit is the limit.
inline constexpr double kLoadAtLimit = 0.75;

struct KernelFault {
  const char* rule;
  const char* title;
  KernelClaim claim;
  double speedup;
};

// Those that matter in a launch of this length, the largest first.
std::vector<KernelFault> FaultsOf(const KernelCase& k, double duration_ns);

struct Soundness {
  std::optional<std::string> limit{};  // The unit at its peak.
  std::string text{};
};

// For a kernel with counters and without faults.
Soundness SoundnessOf(const KernelCase& k, double duration_ns);

}  // namespace klt::viewer::diagnosis
