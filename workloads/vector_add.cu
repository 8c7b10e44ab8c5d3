// c = a + b. The variants:
//   basic    50,000 elements from pageable memory: too small to keep a GPU busy
//   large    2^26 elements: the kernel runs at the speed of DRAM, and the copies take far longer
//   pinned   2^26 elements in pinned memory, in chunks whose copies and kernels overlap on streams
//   compute  2^22 elements with a long multiply-add loop: bound by arithmetic
#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "workloads/workload.h"

constexpr int kFmaSteps = 2048;

__global__ void vector_add(const float* a, const float* b, float* c, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) c[i] = a[i] + b[i];
}

// x -> x / 2 + sum / 2 converges on sum, so the result is checked like the plain kernel's.
__global__ void vector_add_fma(const float* a, const float* b, float* c, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const float half_sum = 0.5F * (a[i] + b[i]);
  float value = 0;
#pragma unroll 64
  for (int step = 0; step < kFmaSteps; ++step) {
    value = fmaf(value, 0.5F, half_sum);
  }
  c[i] = value;
}

namespace {

constexpr int kBlockSize = 256;
constexpr int kStreams = 4;
constexpr int kChunks = 16;

struct Vectors {
  float* a;
  float* b;
  float* c;
};

void CopyThenAdd(const Vectors& host, const Vectors& device, const workload::Options& options) {
  const int n = options.size;
  {
    const workload::Range range("Memory Copy H2D");
    workload::Copy(device.a, host.a, n);
    workload::Copy(device.b, host.b, n);
  }
  {
    const workload::Range range("Kernel Execution");
    const auto kernel = options.variant == "compute" ? vector_add_fma : vector_add;
    for (int launch = 0; launch < options.warmup + options.repeat; ++launch) {
      kernel<<<workload::BlocksFor(n, kBlockSize), kBlockSize>>>(device.a, device.b, device.c, n);
    }
    workload::Synchronize();
  }
  const workload::Range range("Memory Copy D2H");
  workload::Copy(host.c, device.c, n);
}

void AddInOverlappingChunks(const Vectors& host, const Vectors& device,
                            const workload::Options& options) {
  const workload::Range range("Overlapped Chunks");
  std::array<cudaStream_t, kStreams> streams{};
  for (cudaStream_t& stream : streams) workload::Check(cudaStreamCreate(&stream), "make a stream");
  const int chunk_size = workload::BlocksFor(options.size, kChunks);
  for (int first = 0; first < options.size; first += chunk_size) {
    cudaStream_t stream = streams[first / chunk_size % kStreams];
    const int n = std::min(chunk_size, options.size - first);
    const auto copy = [&](float* to, const float* from) {
      workload::Check(
          cudaMemcpyAsync(to + first, from + first, n * sizeof(float), cudaMemcpyDefault, stream),
          "copy");
    };
    copy(device.a, host.a);
    copy(device.b, host.b);
    for (int launch = 0; launch < options.warmup + options.repeat; ++launch) {
      vector_add<<<workload::BlocksFor(n, kBlockSize), kBlockSize, 0, stream>>>(
          device.a + first, device.b + first, device.c + first, n);
    }
    copy(host.c, device.c);
  }
  workload::Synchronize();
  for (cudaStream_t stream : streams) cudaStreamDestroy(stream);
}

void AddOnGpu(const Vectors& host, const workload::Options& options) {
  const workload::Range whole("Vector Addition");
  Vectors device{};
  {
    const workload::Range range("Memory Allocation");
    for (float** vector : {&device.a, &device.b, &device.c}) {
      *vector = workload::AllocateOnDevice(options.size);
    }
  }
  (options.variant == "pinned" ? AddInOverlappingChunks : CopyThenAdd)(host, device, options);
  const workload::Range range("Memory Deallocation");
  for (float* vector : {device.a, device.b, device.c}) cudaFree(vector);
}

// The variant sets the default size, so the options are read twice.
workload::Options ReadOptions(int argc, char** argv) {
  const std::vector<std::string> variants = {"basic", "large", "pinned", "compute"};
  workload::Options defaults{.size = 50'000, .warmup = 1, .repeat = 5, .variant = "basic"};
  const std::string variant = workload::ParseOptions(argc, argv, defaults, variants).variant;
  if (variant != "basic") defaults.size = variant == "compute" ? 1 << 22 : 1 << 26;
  return workload::ParseOptions(argc, argv, defaults, variants);
}

}  // namespace

int main(int argc, char** argv) {
  const workload::Options options = ReadOptions(argc, argv);
  const size_t n = options.size;
  const bool pinned = options.variant == "pinned";
  std::vector<float> pageable(pinned ? 0 : 3 * n);
  float* memory = pageable.data();
  if (pinned) workload::Check(cudaMallocHost(&memory, 3 * n * sizeof(float)), "pin memory");
  const Vectors host{memory, memory + n, memory + 2 * n};
  workload::FillWithSmallIntegers(host.a, 2 * n, 1);
  std::fill_n(host.c, n, NAN);

  AddOnGpu(host, options);

  bool correct = true;
  for (size_t i = 0; i < n; ++i) {
    correct = correct && std::abs(host.c[i] - (host.a[i] + host.b[i])) < 1e-5F;
  }
  if (pinned) cudaFreeHost(memory);
  return workload::Conclude("vector_add", options, correct);
}
