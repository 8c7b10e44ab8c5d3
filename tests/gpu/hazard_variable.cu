// A module of its own, whose variable a kernel of another module counts in.
#include "tests/gpu/hazards.h"

__global__ void private_give_address(int** slot) {
  static int count;
  *slot = &count;
}

int* hazards::AddressOfForeignVariable() {
  int** slot = workload::AllocateOnDevice<int*>(1);
  private_give_address<<<1, 1>>>(slot);
  return Read(slot);
}
