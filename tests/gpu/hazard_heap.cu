// Kernels that keep their state in the heap of malloc.
#include "tests/gpu/hazards.h"

__global__ void once_allocate(int** slot) {
  *slot = static_cast<int*>(malloc(sizeof(int)));
  **slot = 0;
}

__global__ void once_heap(int** slot, int* seen) { *seen = ++**slot; }

namespace hazards {

void UseHeap(int launches) {
  int** slot = workload::AllocateOnDevice<int*>(1);
  int* seen = NewInts();
  once_allocate<<<1, 1>>>(slot);
  for (int i = 0; i <= launches; ++i) once_heap<<<1, 1>>>(slot, seen);
  Print("heap", Read(seen));
}

}  // namespace hazards
