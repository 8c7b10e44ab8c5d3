// A kernel that launches a kernel, which counts in a managed variable.
#include "workloads/workload.h"

__managed__ int runs = 0;

__global__ void child() { ++runs; }

__global__ void parent() {
#ifdef __NVCC__  // Clang, which lints this file, knows no launches from the device.
  child<<<1, 1>>>();
#endif
}

int main() {
  runs = 1;
  parent<<<1, 1>>>();
  workload::Synchronize();
  return runs == 2 ? 0 : 1;
}
