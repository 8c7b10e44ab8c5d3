// Scenarios in which running a kernel again could do harm.
#include "tests/gpu/scenario.h"

namespace scenario {
namespace {

// The kernel itself counts in pinned memory.
bool PinnedCounter(int count) {
  int* counter = nullptr;
  Check(cudaMallocHost(&counter, sizeof *counter), "allocate pinned memory");
  *counter = 0;
  for (int i = 0; i < count; ++i) increment<<<1, 1>>>(counter);
  return Holds(counter, count);
}

// Two kernels in turn.
bool Alternating(int count) {
  int* counter = NewCounter();
  for (int i = 0; i < count; ++i) {
    increment<<<1, 32>>>(counter);
    increment<<<5, 64>>>(counter);
  }
  return Holds(counter, count * (32 + 5 * 64));
}

// Nine tenths of the GPU's memory are one allocation, as under JAX. More of it holds data than the
// rest of the GPU has room for.
bool Crowded(int count) {
  size_t free = 0;
  size_t total = 0;
  Check(cudaMemGetInfo(&free, &total), "ask for the free memory");
  int* counter = workload::AllocateOnDevice<int>(free / 10 * 9 / sizeof(int));
  Check(cudaMemset(counter, 0, free / 10 * 9 / sizeof(int) * sizeof(int)), "clear the memory");
  Check(cudaMemset(counter, 1, free / 9), "fill the memory");
  counter += free / 9 / sizeof(int) - 1;  // In what is saved last, and so on the host.
  for (int i = 0; i < count; ++i) increment<<<1, 1>>>(counter);
  return Holds(counter, 0x01010101 + count);
}

}  // namespace

Table ForReplay() {
  return {{"crowded", Crowded}, {"alternating", Alternating}, {"pinned-counter", PinnedCounter}};
}

}  // namespace scenario
