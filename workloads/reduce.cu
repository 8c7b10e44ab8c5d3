// Sums an array. The first version has four faults at once, and each later one fixes one more.
#include <array>
#include <numeric>
#include <vector>

#include "workloads/workload.h"

constexpr int kBlock = 256;
constexpr int kWarp = 32;
constexpr int kPerThread = 32;
constexpr int kTile = kBlock * kPerThread;
constexpr int kTilesPerBlock = 2;

// A tile goes through three steps, each of which has a slow form and a fast one.

__device__ inline void LoadByThread(const float* in, float* tile) {
  for (int k = 0; k < kPerThread; ++k) {
    tile[k * kBlock + threadIdx.x] = in[threadIdx.x * kPerThread + k];
  }
}

__device__ inline void LoadByWarp(const float* in, float* tile) {
  for (int k = 0; k < kPerThread; ++k) {
    tile[k * kBlock + threadIdx.x] = in[k * kBlock + threadIdx.x];
  }
}

__device__ inline float SumRow(const float* tile, int length) {
  float sum = 0;
  for (int k = 0; k < length; ++k) sum += tile[threadIdx.x * length + k];
  return sum;
}

__device__ inline float SumColumn(const float* tile, int length) {
  float sum = 0;
  for (int k = 0; k < length; ++k) sum += tile[k * kBlock + threadIdx.x];
  return sum;
}

// Thread 0 gets the block's sum.
__device__ inline float CombineInOneThread(float sum, float* partial) {
  partial[threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.x == 0) {
#pragma unroll 1
    for (int thread = 1; thread < kBlock; ++thread) sum += partial[thread];
  }
  __syncthreads();
  return sum;
}

__device__ inline float CombineByShuffles(float sum, float* partial) {
  for (int step = kWarp / 2; step > 0; step /= 2) sum += __shfl_down_sync(~0U, sum, step);
  if (threadIdx.x % kWarp == 0) partial[threadIdx.x / kWarp] = sum;
  __syncthreads();
  if (threadIdx.x == 0) {
    for (int warp = 1; warp < kBlock / kWarp; ++warp) sum += partial[warp];
  }
  return sum;
}

template <auto Load, auto Sum, auto Combine>
__device__ inline void Reduce(const float* in, float* sums, int per_thread) {
  extern __shared__ float tile[];
  __shared__ float partial[kBlock];
  for (int k = 0; k < kTilesPerBlock; ++k) {
    const size_t index = blockIdx.x * kTilesPerBlock + k;
    Load(in + index * kTile, tile);
    __syncthreads();
    const float sum = Combine(Sum(tile, per_thread), partial);
    if (threadIdx.x == 0) sums[index] = sum;
  }
}

__global__ void reduce_naive(const float* in, float* sums, int per_thread) {
  Reduce<LoadByThread, SumRow, CombineInOneThread>(in, sums, per_thread);
}

__global__ void reduce_coalesced(const float* in, float* sums, int per_thread) {
  Reduce<LoadByWarp, SumRow, CombineInOneThread>(in, sums, per_thread);
}

__global__ void reduce_conflict_free(const float* in, float* sums, int per_thread) {
  Reduce<LoadByWarp, SumColumn, CombineInOneThread>(in, sums, per_thread);
}

__global__ void reduce_shuffled(const float* in, float* sums, int per_thread) {
  Reduce<LoadByWarp, SumColumn, CombineByShuffles>(in, sums, per_thread);
}

// The same code, launched with only the shared memory that it needs.
__global__ void reduce_occupied(const float* in, float* sums, int per_thread) {
  Reduce<LoadByWarp, SumColumn, CombineByShuffles>(in, sums, per_thread);
}

namespace {

struct Version {
  const char* name;
  void (*kernel)(const float*, float*, int);
  bool takes_all_shared_memory = true;
};

constexpr auto kVersions = std::to_array<Version>({{"naive", reduce_naive},
                                                   {"coalesced", reduce_coalesced},
                                                   {"conflict_free", reduce_conflict_free},
                                                   {"shuffled", reduce_shuffled},
                                                   {"occupied", reduce_occupied, false}});

int SharedBytes(const Version& version) {
  if (!version.takes_all_shared_memory) return kTile * sizeof(float);
  int bytes = 0;
  workload::Check(cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0),
                  "find a GPU");
  bytes -= kBlock * sizeof(float);
  workload::Check(
      cudaFuncSetAttribute(version.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),
      "reserve shared memory");
  return bytes;
}

double SumOnGpu(const Version& version, const float* in, int blocks,
                const workload::Options& options) {
  const workload::Range range(version.name);
  std::vector<float> sums(static_cast<size_t>(blocks) * kTilesPerBlock);
  float* device_sums = workload::AllocateOnDevice(sums.size());
  workload::Check(cudaMemset(device_sums, 0, sums.size() * sizeof(float)), "clear GPU memory");
  const int shared_bytes = SharedBytes(version);
  for (int launch = 0; launch < options.warmup + options.repeat; ++launch) {
    version.kernel<<<blocks, kBlock, shared_bytes>>>(in, device_sums, kPerThread);
  }
  workload::Synchronize();
  workload::Copy(sums.data(), device_sums, sums.size());
  cudaFree(device_sums);
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<std::string> variants = {"all"};
  for (const Version& version : kVersions) variants.emplace_back(version.name);
  const workload::Options options = workload::ParseOptions(
      argc, argv, {.size = 1 << 26, .warmup = 1, .repeat = 5, .variant = "all"}, variants);

  const int blocks = workload::BlocksFor(options.size, kTile * kTilesPerBlock);
  std::vector<float> values(static_cast<size_t>(blocks) * kTilesPerBlock * kTile);
  workload::FillWithSmallIntegers(values.data(), options.size, 1);
  const double expected = std::accumulate(values.begin(), values.end(), 0.0);
  float* in = workload::Upload(values);

  bool correct = true;
  for (const Version& version : kVersions) {
    if (options.variant != "all" && options.variant != version.name) continue;
    correct = SumOnGpu(version, in, blocks, options) == expected && correct;
  }
  cudaFree(in);
  return workload::Conclude("reduce", options, correct);
}
