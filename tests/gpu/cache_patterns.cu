// Kernels whose use of the caches is known from their code, for the tests of hit rates.
#include <cuda_runtime.h>

#include <cstddef>

__global__ void one_load(const float* in, float* out) { out[0] = in[0]; }

__global__ void no_access() {}

// Each thread reads on through all the data, which is far more than L2 holds.
__global__ void stream_reads(const float* in, size_t count, float* out) {
  float sum = 0;
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    sum += in[i];
  }
  if (sum == 1) out[0] = sum;
}

// Every block reads the same data, past L1.
__global__ void shared_reads(const volatile float* in, size_t count, float* out) {
  float sum = 0;
  for (size_t i = threadIdx.x; i < count; i += blockDim.x) sum += in[i];
  if (sum == 1) out[0] = sum;
}

__global__ void small_copy(const float* in, float* out) {
  const size_t i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[i];
}

__global__ void one_counter(float* out) { atomicAdd(out + threadIdx.x, 1.0F); }

int main() {
  constexpr size_t kCount = size_t{1} << 27;
  float* in = nullptr;
  float* out = nullptr;
  cudaMalloc(&in, kCount * sizeof(float));
  cudaMalloc(&out, size_t{1} << 23);
  cudaMemset(in, 0, kCount * sizeof(float));
  one_load<<<1, 1>>>(in, out);
  no_access<<<1, 1>>>();
  stream_reads<<<1024, 256>>>(in, kCount, out);
  shared_reads<<<1024, 256>>>(in, size_t{1} << 18, out);
  small_copy<<<4096, 256>>>(in, out);
  one_counter<<<1024, 256>>>(out);
  return cudaDeviceSynchronize() == cudaSuccess ? 0 : 1;
}
