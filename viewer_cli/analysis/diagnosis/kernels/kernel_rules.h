// The rules for kernels. Each definition says what it looks for, and how it estimates the fix.
#pragma once

#include <optional>
#include <string>

#include "viewer_cli/analysis/diagnosis/kernels/blame.h"
#include "viewer_cli/analysis/diagnosis/kernels/kernel_case.h"

namespace klt::viewer::diagnosis {

// What a rule says of a kernel. Whether it matters, or is another's symptom, is decided elsewhere.
struct KernelClaim {
  Estimate estimate{};
  std::string evidence{};
  std::string advice{};
  std::optional<BlamedLine> line{};
};

// memory_rules.cc
std::optional<KernelClaim> UncoalescedAccess(const KernelCase& k);
std::optional<KernelClaim> BankConflicts(const KernelCase& k);
std::optional<KernelClaim> LocalMemory(const KernelCase& k);
std::optional<KernelClaim> AtomicContention(const KernelCase& k);
std::optional<KernelClaim> LowReuse(const KernelCase& k);

// arithmetic_rules.cc
std::optional<KernelClaim> Divergence(const KernelCase& k);
std::optional<KernelClaim> Fp64(const KernelCase& k);

// launch_rules.cc; these need no counters.
std::optional<KernelClaim> SmallGrid(const KernelCase& k);
std::optional<KernelClaim> TailEffect(const KernelCase& k);
std::optional<KernelClaim> LowOccupancy(const KernelCase& k);

// waiting_rules.cc
std::optional<KernelClaim> BarrierStalls(const KernelCase& k);
std::optional<KernelClaim> MemoryLatency(const KernelCase& k);
std::optional<KernelClaim> DependencyStalls(const KernelCase& k);

}  // namespace klt::viewer::diagnosis
