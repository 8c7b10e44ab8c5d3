// Programs that running a kernel twice, restoring memory or waiting for the GPU would change. Each
// part prints its result, which must be the same with and without a profiler.
#pragma once

#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "workloads/workload.h"

namespace hazards {

using workload::Check;

// Writes memory from start to end of the program, with no call in this process. It prints how many
// of its writes were undone.
class Writer {
 public:
  virtual ~Writer() = default;
  // An int beside those that it writes, for kernels to count in.
  virtual int* spare() = 0;
};

// "pinned", "rare-pinned", "registered", "managed" or "ipc".
std::unique_ptr<Writer> StartWriter(const std::string& kind);
// The other process of "ipc".
int WriteOverIpc();

using Launches = std::function<void(int launches)>;

// In hazard_heap.cu, since a program with that code loaded is treated otherwise.
void UseHeap(int launches);
// A variable of another module, whose address only a kernel has given out.
int* AddressOfForeignVariable();

inline int* NewInts(size_t count = 1) {
  int* values = workload::AllocateOnDevice<int>(count);
  Check(cudaMemset(values, 0, count * sizeof(int)), "clear memory");
  return values;
}

template <typename T>
T Read(const T* address) {
  workload::Synchronize();
  T value{};
  workload::Copy(&value, address, 1);
  return value;
}

inline void Print(const char* name, int value) {
  std::printf("%s=%d\n", name, value);
  std::fflush(stdout);
}

}  // namespace hazards
