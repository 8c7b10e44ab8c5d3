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
#pragma unroll 4
  for (int k = 0; k < kPerThread; ++k) {
    tile[k * kBlock + threadIdx.x] = in[threadIdx.x * kPerThread + k];
  }
}

__device__ inline void LoadByWarp(const float* in, float* tile) {
#pragma unroll 4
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
  bool wastes_shared_memory = true;
};

constexpr auto kVersions = std::to_array<Version>({{"naive", reduce_naive},
                                                   {"coalesced", reduce_coalesced},
                                                   {"conflict_free", reduce_conflict_free},
                                                   {"shuffled", reduce_shuffled},
                                                   {"occupied", reduce_occupied, false}});

void Launch(const Version& version, const float* in, float* sums, int tiles,
            const workload::Options& options) {
  const workload::Range range(version.name);
  const size_t shared_bytes = version.wastes_shared_memory
                                  ? workload::AllowSharedMemory(version.kernel, 0.4)
                                  : kTile * sizeof(float);
  for (int launch = 0; launch < options.warmup + options.repeat; ++launch) {
    version.kernel<<<tiles / kTilesPerBlock, kBlock, shared_bytes>>>(in, sums, kPerThread);
  }
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<std::string> variants = {"all"};
  for (const Version& version : kVersions) variants.emplace_back(version.name);
  const workload::Options options = workload::ParseOptions(
      argc, argv, {.size = 1 << 26, .warmup = 1, .repeat = 5, .variant = "all"}, variants);

  std::vector<Version> versions;
  for (const Version& version : kVersions) {
    if (options.variant == "all" || options.variant == version.name) versions.push_back(version);
  }
  const int tiles = workload::BlocksFor(options.size, kTile * kTilesPerBlock) * kTilesPerBlock;
  std::vector<float> values(static_cast<size_t>(tiles) * kTile);
  workload::FillWithSmallIntegers(values.data(), options.size, 1);
  std::vector<float> sums(versions.size() * tiles);

  float* device_sums = workload::AllocateOnDevice(sums.size());
  float* in = workload::Upload(values);
  for (size_t i = 0; i < versions.size(); ++i) {
    Launch(versions[i], in, device_sums + i * tiles, tiles, options);
  }
  workload::Synchronize();
  workload::Copy(sums.data(), device_sums, sums.size());
  cudaFree(in);
  cudaFree(device_sums);

  const double expected = std::accumulate(values.begin(), values.end(), 0.0);
  bool correct = true;
  for (auto first = sums.begin(); first != sums.end(); first += tiles) {
    correct = correct && std::accumulate(first, first + tiles, 0.0) == expected;
  }
  return workload::Conclude("reduce", options, correct);
}
