// Compiled for each generation of GPU, and never run. The kernels named polls_* could wait for
// another's write, and the others could not.
// NOLINTBEGIN(bugprone-infinite-loop): another's write ends each loop.
extern "C" {

__global__ void polls_volatile(const volatile int* flag) {
  while (*flag == 0) {
  }
}
__global__ void polls_any_memory(const volatile int* const* flag) {
  while (**flag == 0) {
  }
}
__global__ void polls_acquiring(const int* flag) {
  int value = 0;
  while (value == 0) asm volatile("ld.acquire.gpu.b32 %0, [%1];" : "=r"(value) : "l"(flag));
}
__global__ void polls_relaxed(const int* flag) {
  int value = 0;
  while (value == 0) asm volatile("ld.relaxed.sys.b32 %0, [%1];" : "=r"(value) : "l"(flag));
}
__global__ void polls_past_l1(const int* flag) {
  while (__ldcg(flag) == 0) asm volatile("" ::: "memory");
}
__global__ void polls_by_adding(int* flags) {
  while (atomicAdd(flags + threadIdx.x, 1) == 0) {
  }
}
__global__ void polls_by_adding_floats(float* flags) {
  while (atomicAdd(flags + threadIdx.x, 1.0F) == 0) {
  }
}
__global__ void polls_by_swapping(int* lock) {
  while (atomicCAS(lock, 0, 1) != 0) {
  }
}
__global__ void polls_by_exchanging(int* const* lock) {
  while (atomicExch(*lock, 1) != 0) {
  }
}
__global__ void polls_after_fences(const int* flag) {
  while (*flag == 0) __threadfence();
}
__global__ void polls_surface(cudaSurfaceObject_t surface) {
  while (surf1Dread<int>(surface, 0) == 0) asm volatile("" ::: "memory");
}

__noinline__ __device__ void Await(const volatile int* flag) {
  while (*flag == 0) {
  }
}
__global__ void polls_in_a_function(const int* flag) { Await(flag); }

__global__ void adds(const float* __restrict__ from, float* const* to) {
  (*to)[threadIdx.x] += from[threadIdx.x];
}
__global__ void counts(const int* values, int* bins) { atomicAdd(bins + values[threadIdx.x], 1); }
__global__ void reduces(float* values) {
  __shared__ volatile float shared[64];
  shared[threadIdx.x] = values[threadIdx.x];
  __syncthreads();
  values[threadIdx.x] = shared[threadIdx.x ^ 1];
}

}  // extern "C"
// NOLINTEND(bugprone-infinite-loop)
