// What nvcc declares by itself, so that clang-tidy can parse the .cu files. Never compiled.
#pragma once
#pragma clang system_header

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))

#include <cuda_runtime.h>
#include <stdlib.h>  // For Clang's own <new>.

extern const __device__ uint3 threadIdx, blockIdx;
extern const __device__ dim3 blockDim, gridDim;

__device__ int atomicAdd(int* address, int value);
__device__ float atomicAdd(float* address, float value);
__device__ int atomicCAS(int* address, int expected, int value);
__device__ int atomicExch(int* address, int value);
__device__ int __ldcg(const int* address);
__device__ void __threadfence();
__device__ void cudaGraphSetConditional(cudaGraphConditionalHandle handle, unsigned value);
__device__ float __shfl_down_sync(unsigned lanes, float value, unsigned distance);
__device__ long long clock64();
__device__ float fmaf(float x, float y, float z);
extern "C" __device__ void* malloc(size_t bytes);
template <class T>
__device__ T surf1Dread(cudaSurfaceObject_t surface, int x);
template <class T>
__device__ T surf2Dread(cudaSurfaceObject_t surface, int x, int y);
template <class T>
__device__ void surf2Dwrite(T value, cudaSurfaceObject_t surface, int x, int y);

namespace cooperative_groups {
struct grid_group {
  __device__ void sync() const;
};
__device__ grid_group this_grid();
}  // namespace cooperative_groups

template <class T>
cudaError_t cudaFuncSetAttribute(T* kernel, cudaFuncAttribute attribute, int value);
template <class T>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, T* kernel);
template <class T>
cudaError_t cudaMemcpyFromSymbol(void* to, const T& symbol, size_t bytes);

// Clang turns <<<...>>> into a call of one of these, by the toolkit version that it assumes.
extern "C" int cudaConfigureCall(dim3 grid, dim3 block, size_t shared = 0,
                                 cudaStream_t stream = {});
extern "C" unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared = 0,
                                                void* stream = nullptr);
