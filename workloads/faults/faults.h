// Pairs of kernels that compute the same: NAME_fault has one fault, and NAME_fixed does not. A
// comment "Fault: NAME" marks the line to blame, where there is one.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "workloads/workload.h"

namespace faults {

// The memory that all pairs work on, and the means to time and check them.
class Bench {
 public:
  using Launch = std::function<void()>;
  using Expected = std::function<float(int index)>;

  explicit Bench(const workload::Options& options);
  ~Bench();
  Bench(const Bench&) = delete;
  Bench& operator=(const Bench&) = delete;

  // Prints both kernels' times. True if they agree in the first `outputs` values of `out`, and
  // with `expected` in a sample of them.
  bool Compare(const Launch& fault, const Launch& fixed, int outputs,
               const Expected& expected) const;

  const workload::Options options;
  const int side;   // A multiple of 256.
  const int count;  // Its square.
  const int sms;
  std::vector<float> values;  // Small integers.
  float* const in;            // The same on the GPU.
  float* const out;

 private:
  double MedianMicroseconds(const Launch& launch) const;

  float* const kept_;  // The fault's outputs, while its twin runs.
};

bool UncoalescedAccess(const Bench& bench);
bool ArrayOfStructs(const Bench& bench);
bool BankConflicts(const Bench& bench);
bool LocalMemory(const Bench& bench);
bool AtomicContention(const Bench& bench);
bool LowReuse(const Bench& bench);
bool MemoryLatency(const Bench& bench);

bool Divergence(const Bench& bench);
bool Fp64(const Bench& bench);
bool SmallGrid(const Bench& bench);
bool TailEffect(const Bench& bench);
bool LowOccupancy(const Bench& bench);
bool BarrierStalls(const Bench& bench);
bool DependencyStalls(const Bench& bench);

}  // namespace faults
