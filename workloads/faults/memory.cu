// The faults in how a kernel uses memory.
#include <bit>

#include "workloads/faults/faults.h"

constexpr int kBlock = 256;
constexpr int kTile = 32;
constexpr int kTileRows = 8;  // Of threads: each takes four rows of the tile.

// Scales a matrix. Neighbouring threads take neighbouring rows, and so reach far apart.
__global__ void uncoalesced_access_fault(const float* __restrict__ in, float* __restrict__ out,
                                         int side) {
  const int row = blockIdx.x * kTile + threadIdx.x;
  for (int k = 0; k < kTile; k += kTileRows) {
    const int column = blockIdx.y * kTile + threadIdx.y + k;
    out[row * side + column] = 2 * in[row * side + column];  // Fault: uncoalesced_access
  }
}

__global__ void uncoalesced_access_fixed(const float* __restrict__ in, float* __restrict__ out,
                                         int side) {
  const int column = blockIdx.x * kTile + threadIdx.x;
  for (int k = 0; k < kTile; k += kTileRows) {
    const int row = blockIdx.y * kTile + threadIdx.y + k;
    out[row * side + column] = 2 * in[row * side + column];
  }
}

struct Particle {
  float x, y, z, vx, vy, vz, mass, charge;
};

// Needs two fields of eight, and fetches them all.
__global__ void array_of_structs_fault(const Particle* __restrict__ particles,
                                       float* __restrict__ momentum, int count) {
  for (int i = blockIdx.x * kBlock + threadIdx.x; i < count; i += gridDim.x * kBlock) {
    momentum[i] = particles[i].mass * particles[i].vx;  // Fault: array_of_structs
  }
}

__global__ void array_of_structs_fixed(const float* __restrict__ mass, const float* __restrict__ vx,
                                       float* __restrict__ momentum, int count) {
  for (int i = blockIdx.x * kBlock + threadIdx.x; i < count; i += gridDim.x * kBlock) {
    momentum[i] = mass[i] * vx[i];
  }
}

// Transposes through a tile whose columns each lie in one bank.
__global__ void bank_conflicts_fault(const float* __restrict__ in, float* __restrict__ out,
                                     int side) {
  __shared__ float tile[kTile][kTile];
  in += (blockIdx.y * side + blockIdx.x) * kTile + threadIdx.x;
  out += (blockIdx.x * side + blockIdx.y) * kTile + threadIdx.x;
  for (int k = 0; k < kTile; k += kTileRows) {
    tile[threadIdx.y + k][threadIdx.x] = in[(threadIdx.y + k) * side];
  }
  __syncthreads();
  for (int k = 0; k < kTile; k += kTileRows) {
    out[(threadIdx.y + k) * side] = tile[threadIdx.x][threadIdx.y + k];  // Fault: bank_conflicts
  }
}

__global__ void bank_conflicts_fixed(const float* __restrict__ in, float* __restrict__ out,
                                     int side) {
  __shared__ float tile[kTile][kTile + 1];
  in += (blockIdx.y * side + blockIdx.x) * kTile + threadIdx.x;
  out += (blockIdx.x * side + blockIdx.y) * kTile + threadIdx.x;
  for (int k = 0; k < kTile; k += kTileRows) {
    tile[threadIdx.y + k][threadIdx.x] = in[(threadIdx.y + k) * side];
  }
  __syncthreads();
  for (int k = 0; k < kTile; k += kTileRows) {
    out[(threadIdx.y + k) * side] = tile[threadIdx.x][threadIdx.y + k];
  }
}

constexpr int kBins = 8;
constexpr int kSamples = 64;  // Of a thread.

// Each thread makes a histogram of its samples. An array stays in registers only if the compiler
// knows every index.
__global__ void local_memory_fault(const float* in, float* out, int threads) {
  const int thread = blockIdx.x * kBlock + threadIdx.x;
  float counts[kBins] = {};
#pragma unroll 8
  for (int sample = 0; sample < kSamples; ++sample) {
    const int bin = static_cast<int>(in[sample * threads + thread]) + kBins / 2;
    counts[bin] += 1;  // Fault: local_memory
  }
  for (int k = 0; k < kBins; ++k) out[k * threads + thread] = counts[k];
}

__global__ void local_memory_fixed(const float* in, float* out, int threads) {
  const int thread = blockIdx.x * kBlock + threadIdx.x;
  float counts[kBins] = {};
#pragma unroll 8
  for (int sample = 0; sample < kSamples; ++sample) {
    const int bin = static_cast<int>(in[sample * threads + thread]) + kBins / 2;
    for (int k = 0; k < kBins; ++k) counts[k] += k == bin ? 1.0F : 0.0F;
  }
  for (int k = 0; k < kBins; ++k) out[k * threads + thread] = counts[k];
}

// Sums each row of a matrix, with an atomic for each element.
__global__ void atomic_contention_fault(const float* in, float* sums, int side) {
  for (int column = threadIdx.x; column < side; column += kBlock) {
    atomicAdd(&sums[blockIdx.x], in[blockIdx.x * side + column]);  // Fault: atomic_contention
  }
}

__global__ void atomic_contention_fixed(const float* in, float* sums, int side) {
  float sum = 0;
  for (int column = threadIdx.x; column < side; column += kBlock) {
    sum += in[blockIdx.x * side + column];
  }
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0U, sum, distance);
  if (threadIdx.x % 32 == 0) atomicAdd(&sums[blockIdx.x], sum);
}

constexpr int kTaps = 32;
constexpr int kRun = 16;

// Filters down the columns of a matrix. Each value is loaded again for every output that needs it.
__global__ void low_reuse_fault(const float* in, const float* weights, float* out, int side) {
  const int at = blockIdx.y * side + blockIdx.x * kBlock + threadIdx.x;
  float sum = 0;
  for (int tap = 0; tap < kTaps; ++tap) {
    sum += weights[tap] * in[at + tap * side];  // Fault: low_reuse
  }
  out[at] = sum;
}

// A thread computes a run of outputs, and loads each value once for all of them.
__global__ void low_reuse_fixed(const float* in, const float* weights, float* out, int side) {
  const int at = blockIdx.y * kRun * side + blockIdx.x * kBlock + threadIdx.x;
  float window[kTaps + kRun - 1];
  float sums[kRun] = {};
#pragma unroll
  for (int k = 0; k < kTaps + kRun - 1; ++k) window[k] = in[at + k * side];
#pragma unroll
  for (int tap = 0; tap < kTaps; ++tap) {
    for (int k = 0; k < kRun; ++k) sums[k] += weights[tap] * window[k + tap];
  }
  for (int k = 0; k < kRun; ++k) out[at + k * side] = sums[k];
}

// Clears the top bit of each byte. A thread asks for one byte, and waits for it.
__global__ void memory_latency_fault(const unsigned char* in, unsigned char* out, int count) {
  for (int i = blockIdx.x * kBlock + threadIdx.x; i < count; i += gridDim.x * kBlock) {
    out[i] = in[i] & 0x7F;  // Fault: memory_latency
  }
}

__global__ void memory_latency_fixed(const uint4* in, uint4* out, int count) {
  constexpr unsigned kMask = 0x7F7F7F7F;
  for (int i = blockIdx.x * kBlock + threadIdx.x; i < count; i += gridDim.x * kBlock) {
    const uint4 bytes = in[i];
    out[i] = {bytes.x & kMask, bytes.y & kMask, bytes.z & kMask, bytes.w & kMask};
  }
}

namespace faults {

bool UncoalescedAccess(const Bench& b) {
  const dim3 grid(b.side / kTile, b.side / kTile);
  const dim3 block(kTile, kTileRows);
  return b.Compare([&] { uncoalesced_access_fault<<<grid, block>>>(b.in, b.out, b.side); },
                   [&] { uncoalesced_access_fixed<<<grid, block>>>(b.in, b.out, b.side); }, b.count,
                   [&](int i) { return 2 * b.values[i]; });
}

bool ArrayOfStructs(const Bench& b) {
  const int count = b.count / 2;
  std::vector<Particle> particles(count);
  for (int i = 0; i < count; ++i) {
    particles[i].mass = b.values[i];
    particles[i].vx = b.values[count + i];
  }
  Particle* on_device = workload::Upload(particles);
  const int grid = workload::BlocksFor(count, 4 * kBlock);
  const bool correct =
      b.Compare([&] { array_of_structs_fault<<<grid, kBlock>>>(on_device, b.out, count); },
                [&] { array_of_structs_fixed<<<grid, kBlock>>>(b.in, b.in + count, b.out, count); },
                count, [&](int i) { return particles[i].mass * particles[i].vx; });
  cudaFree(on_device);
  return correct;
}

bool BankConflicts(const Bench& b) {
  const dim3 grid(b.side / kTile, b.side / kTile);
  const dim3 block(kTile, kTileRows);
  return b.Compare([&] { bank_conflicts_fault<<<grid, block>>>(b.in, b.out, b.side); },
                   [&] { bank_conflicts_fixed<<<grid, block>>>(b.in, b.out, b.side); }, b.count,
                   [&](int i) { return b.values[i % b.side * b.side + i / b.side]; });
}

bool LocalMemory(const Bench& b) {
  const int threads = b.count / kSamples;
  const auto launch = [&](auto kernel) {
    kernel<<<threads / kBlock, kBlock>>>(b.in, b.out, threads);
  };
  const auto expected = [&](int i) {
    const int value = i / threads - kBins / 2;
    float count = 0;
    for (int sample = 0; sample < kSamples; ++sample) {
      if (static_cast<int>(b.values[sample * threads + i % threads]) == value) ++count;
    }
    return count;
  };
  return b.Compare([&] { launch(local_memory_fault); }, [&] { launch(local_memory_fixed); },
                   threads * kBins, expected);
}

bool AtomicContention(const Bench& b) {
  const auto launch = [&](auto kernel) {
    cudaMemsetAsync(b.out, 0, b.side * sizeof(float));
    kernel<<<b.side, kBlock>>>(b.in, b.out, b.side);
  };
  const auto expected = [&](int row) {
    float sum = 0;
    for (int column = 0; column < b.side; ++column) sum += b.values[row * b.side + column];
    return sum;
  };
  return b.Compare([&] { launch(atomic_contention_fault); },
                   [&] { launch(atomic_contention_fixed); }, b.side, expected);
}

bool LowReuse(const Bench& b) {
  const int rows = b.side - kTaps;
  const auto launch = [&](auto kernel, int run) {
    kernel<<<dim3(b.side / kBlock, rows / run), kBlock>>>(b.in, b.in, b.out, b.side);
  };
  const auto expected = [&](int i) {
    float sum = 0;
    for (int tap = 0; tap < kTaps; ++tap) sum += b.values[tap] * b.values[i + tap * b.side];
    return sum;
  };
  return b.Compare([&] { launch(low_reuse_fault, 1); }, [&] { launch(low_reuse_fixed, kRun); },
                   rows * b.side, expected);
}

bool MemoryLatency(const Bench& b) {
  const int grid = workload::BlocksFor(b.count, 16 * kBlock);
  const auto fault = [&] {
    memory_latency_fault<<<grid, kBlock>>>(reinterpret_cast<const unsigned char*>(b.in),
                                           reinterpret_cast<unsigned char*>(b.out), b.count * 4);
  };
  const auto fixed = [&] {
    memory_latency_fixed<<<grid, kBlock>>>(reinterpret_cast<const uint4*>(b.in),
                                           reinterpret_cast<uint4*>(b.out), b.count / 4);
  };
  return b.Compare(fault, fixed, b.count, [&](int i) {
    return std::bit_cast<float>(std::bit_cast<unsigned>(b.values[i]) & 0x7F7F7F7FU);
  });
}

}  // namespace faults
