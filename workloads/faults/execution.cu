// The faults in what a kernel computes, and in how its threads share the GPU.
#include <cmath>

#include "workloads/faults/faults.h"

constexpr int kBlock = 256;
constexpr int kLargeBlock = 1024;
constexpr int kWarp = 32;

// Two kinds of arithmetic to spend time on. Both stay bounded and damp their rounding errors.
__device__ inline float Relax(float x, int steps) {
#pragma unroll 64
  for (int step = 0; step < steps; ++step) x = x * 0.999F + 0.002F;
  return x;
}

__device__ inline float Settle(float x, int steps) {
  x /= 8;
#pragma unroll 64
  for (int step = 0; step < steps; ++step) x = x * x - 0.74F;
  return x;
}

// Even and odd elements take different paths, so each warp runs both.
__global__ void divergence_fault(const float* in, float* out, int steps) {
  const int i = blockIdx.x * kBlock + threadIdx.x;
  const float x = in[i];
  out[i] = i % 2 == 0 ? Relax(x, steps) : Settle(x, steps);  // Fault: divergence
}

// Half of the warps take the even elements of the block, and half the odd ones.
__global__ void divergence_fixed(const float* in, float* out, int steps) {
  const int i = blockIdx.x * kBlock + threadIdx.x % (kBlock / 2) * 2 + threadIdx.x / (kBlock / 2);
  const float x = in[i];
  out[i] = i % 2 == 0 ? Relax(x, steps) : Settle(x, steps);
}

// Without the suffix, the constants are doubles, and so is the arithmetic.
__global__ void fp64_fault(const float* in, float* out, int steps) {
  const int i = blockIdx.x * kBlock + threadIdx.x;
  float x = in[i];
  for (int step = 0; step < steps; ++step) {
    x = x * 0.999 + 0.002;  // Fault: fp64
  }
  out[i] = x;
}

__global__ void fp64_fixed(const float* in, float* out, int steps) {
  const int i = blockIdx.x * kBlock + threadIdx.x;
  float x = in[i];
  for (int step = 0; step < steps; ++step) {
    x = x * 0.999F + 0.002F;
  }
  out[i] = x;
}

// The next four are right for any grid: their faults are in the launch.
__device__ inline void RelaxAll(const float* in, float* out, int count, int steps) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    out[i] = Relax(in[i], steps);
  }
}

__global__ void small_grid_fault(const float* in, float* out, int count, int steps) {
  RelaxAll(in, out, count, steps);
}

__global__ void small_grid_fixed(const float* in, float* out, int count, int steps) {
  RelaxAll(in, out, count, steps);
}

__global__ void tail_effect_fault(const float* in, float* out, int count, int steps) {
  RelaxAll(in, out, count, steps);
}

__global__ void tail_effect_fixed(const float* in, float* out, int count, int steps) {
  RelaxAll(in, out, count, steps);
}

constexpr int kSegment = 512;
constexpr int kSegmentThreads = 128;

// Reverses each segment. The fault asks for far more shared memory than that takes.
__device__ inline void ReverseSegment(const float* in, float* out) {
  extern __shared__ float segment[];
  const int start = blockIdx.x * kSegment;
  for (int k = 0; k < kSegment; k += kSegmentThreads) {
    segment[k + threadIdx.x] = in[start + k + threadIdx.x];
  }
  __syncthreads();
  for (int k = 0; k < kSegment; k += kSegmentThreads) {
    out[start + k + threadIdx.x] = segment[kSegment - 1 - k - threadIdx.x];
  }
}

__global__ void low_occupancy_fault(const float* in, float* out) { ReverseSegment(in, out); }

__global__ void low_occupancy_fixed(const float* in, float* out) { ReverseSegment(in, out); }

constexpr int kWarps = kLargeBlock / kWarp;

// Each warp of a block has a stretch of work, and the block adds up the results. The warps take
// turns, and all but one wait.
__global__ void barrier_stalls_fault(const float* in, float* out, int steps) {
  __shared__ float sums[kWarp];
  const int lane = threadIdx.x % kWarp;
  const float x = in[blockIdx.x * kLargeBlock + threadIdx.x];
  for (int turn = 0; turn < kWarps; ++turn) {
    if (threadIdx.x / kWarp == turn) sums[lane] = (turn == 0 ? 0 : sums[lane]) + Relax(x, steps);
    __syncthreads();  // Fault: barrier_stalls
  }
  if (threadIdx.x < kWarp) out[blockIdx.x * kWarp + lane] = sums[lane];
}

__global__ void barrier_stalls_fixed(const float* in, float* out, int steps) {
  __shared__ float results[kLargeBlock];
  results[threadIdx.x] = Relax(in[blockIdx.x * kLargeBlock + threadIdx.x], steps);
  __syncthreads();
  if (threadIdx.x >= kWarp) return;
  float sum = 0;
  for (int warp = 0; warp < kWarps; ++warp) sum += results[warp * kWarp + threadIdx.x];
  out[blockIdx.x * kWarp + threadIdx.x] = sum;
}

constexpr int kChains = 8;
constexpr int kChainThreads = 128;

// A thread has several values to work on, and finishes one before it starts the next. With one
// warp for each scheduler, nothing fills the time between a step and its result.
__global__ void dependency_stalls_fault(const float* in, float* out, int steps) {
  const int first = blockIdx.x * kChains * kChainThreads + threadIdx.x;
  for (int chain = 0; chain < kChains; ++chain) {
    float x = in[first + chain * kChainThreads];
#pragma unroll 64
    for (int step = 0; step < steps; ++step) {
      x = x * 0.999F + 0.002F;  // Fault: dependency_stalls
    }
    out[first + chain * kChainThreads] = x;
  }
}

__global__ void dependency_stalls_fixed(const float* in, float* out, int steps) {
  const int first = blockIdx.x * kChains * kChainThreads + threadIdx.x;
  float xs[kChains];
  for (int chain = 0; chain < kChains; ++chain) xs[chain] = in[first + chain * kChainThreads];
#pragma unroll 16
  for (int step = 0; step < steps; ++step) {
    for (float& x : xs) x = x * 0.999F + 0.002F;
  }
  for (int chain = 0; chain < kChains; ++chain) out[first + chain * kChainThreads] = xs[chain];
}

namespace faults {
namespace {

float Relaxed(float x, int steps) { return 2 + (x - 2) * std::pow(0.999F, steps); }

float Settled(float x, int steps) {
  x /= 8;
  for (int step = 0; step < steps; ++step) x = x * x - 0.74F;
  return x;
}

}  // namespace

bool Divergence(const Bench& b) {
  constexpr int kSteps = 1024;
  const int count = b.count / 4;
  const auto launch = [&](auto kernel) { kernel<<<count / kBlock, kBlock>>>(b.in, b.out, kSteps); };
  return b.Compare([&] { launch(divergence_fault); }, [&] { launch(divergence_fixed); }, count,
                   [&](int i) {
                     return i % 2 == 0 ? Relaxed(b.values[i], kSteps)
                                       : Settled(b.values[i], kSteps);
                   });
}

bool Fp64(const Bench& b) {
  constexpr int kSteps = 256;
  const int count = b.count / 4;
  const auto launch = [&](auto kernel) { kernel<<<count / kBlock, kBlock>>>(b.in, b.out, kSteps); };
  return b.Compare([&] { launch(fp64_fault); }, [&] { launch(fp64_fixed); }, count,
                   [&](int i) { return Relaxed(b.values[i], kSteps); });
}

bool SmallGrid(const Bench& b) {
  constexpr int kSteps = 512;
  const int count = b.count / 4;
  const auto launch = [&](auto kernel, int grid) {
    kernel<<<grid, kLargeBlock>>>(b.in, b.out, count, kSteps);
  };
  return b.Compare([&] { launch(small_grid_fault, workload::BlocksFor(b.sms, 8)); },
                   [&] { launch(small_grid_fixed, count / kLargeBlock); }, count,
                   [&](int i) { return Relaxed(b.values[i], kSteps); });
}

bool TailEffect(const Bench& b) {
  constexpr int kSteps = 1024;
  const int count = b.count / 4;
  int blocks_per_sm = 0;
  workload::Check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_per_sm, tail_effect_fault,
                                                                kLargeBlock, 0),
                  "find a kernel's occupancy");
  const int wave = blocks_per_sm * b.sms;
  const auto launch = [&](auto kernel, int grid) {
    kernel<<<grid, kLargeBlock>>>(b.in, b.out, count, kSteps);
  };
  return b.Compare([&] { launch(tail_effect_fault, wave + 4); },
                   [&] { launch(tail_effect_fixed, wave); }, count,
                   [&](int i) { return Relaxed(b.values[i], kSteps); });
}

bool LowOccupancy(const Bench& b) {
  const int too_much = workload::AllowSharedMemory(low_occupancy_fault, 0.4);
  const auto launch = [&](auto kernel, size_t shared_bytes) {
    kernel<<<b.count / kSegment, kSegmentThreads, shared_bytes>>>(b.in, b.out);
  };
  return b.Compare([&] { launch(low_occupancy_fault, too_much); },
                   [&] { launch(low_occupancy_fixed, kSegment * sizeof(float)); }, b.count,
                   [&](int i) { return b.values[i ^ (kSegment - 1)]; });
}

bool BarrierStalls(const Bench& b) {
  constexpr int kSteps = 1024;
  const int grid = b.count / 8 / kLargeBlock;
  const auto launch = [&](auto kernel) { kernel<<<grid, kLargeBlock>>>(b.in, b.out, kSteps); };
  const auto expected = [&](int i) {
    float sum = 0;
    for (int warp = 0; warp < kWarps; ++warp) {
      sum += Relaxed(b.values[i / kWarp * kLargeBlock + warp * kWarp + i % kWarp], kSteps);
    }
    return sum;
  };
  return b.Compare([&] { launch(barrier_stalls_fault); }, [&] { launch(barrier_stalls_fixed); },
                   grid * kWarp, expected);
}

bool DependencyStalls(const Bench& b) {
  constexpr int kPerBlock = kChains * kChainThreads;
  const int steps = 4 * b.side;
  const int grid = std::min(b.sms, b.count / kPerBlock);
  const auto launch = [&](auto kernel) { kernel<<<grid, kChainThreads>>>(b.in, b.out, steps); };
  return b.Compare([&] { launch(dependency_stalls_fault); },
                   [&] { launch(dependency_stalls_fixed); }, grid * kPerBlock,
                   [&](int i) { return Relaxed(b.values[i], steps); });
}

}  // namespace faults
