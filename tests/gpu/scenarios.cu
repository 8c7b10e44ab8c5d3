// Small programs for the GPU tests and benchmarks: scenarios NAME [COUNT]. Each checks its result.
#include <array>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "tests/gpu/scenario.h"

__global__ void increment(int* value) { atomicAdd(value, 1); }

__global__ void empty() {}

__global__ void spin(long long cycles) {
  const long long start = clock64();
  while (clock64() - start < cycles) {
  }
}

__global__ void product(const float* factor, float* result, int size) {
  const int row = static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y);
  const int column = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  float sum = 0;
  for (int i = 0; i < size; ++i) sum += factor[row * size + i] * factor[i * size + column];
  result[row * size + column] = sum;
}

namespace {

using namespace scenario;

bool Increment(int count) {
  int* counter = NewCounter();
  for (int i = 0; i < count; ++i) increment<<<1, 1>>>(counter);
  return Holds(counter, count);
}

// Each thread launches a shape of its own, and copies between launches.
bool Threads(int count) {
  constexpr int kThreads = 4;
  int* counter = NewCounter();
  std::vector<std::thread> threads;
  for (int blocks = 1; blocks <= kThreads; ++blocks) {
    threads.emplace_back([=] {
      cudaStream_t stream = NewStream();
      int* cell = workload::AllocateOnDevice<int>(1);
      for (int i = 0; i < count; ++i) {
        int echoed = -1;
        cudaMemcpyAsync(cell, &i, sizeof i, cudaMemcpyDefault, stream);
        increment<<<blocks, 1, 0, stream>>>(counter);
        cudaMemcpyAsync(&echoed, cell, sizeof i, cudaMemcpyDefault, stream);
        Check(cudaStreamSynchronize(stream), "finish a stream");
        if (echoed != i) Check(cudaErrorUnknown, "read back what was copied");
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  return Holds(counter, count * kThreads * (kThreads + 1) / 2);
}

// Three captured kernels launched `count` times as a graph, then one direct launch.
bool Graph(int count) {
  int* counter = NewCounter();
  cudaStream_t stream = NewStream();
  cudaGraph_t graph = nullptr;
  Check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), "begin a capture");
  for (int i = 0; i < 3; ++i) increment<<<1, 1, 0, stream>>>(counter);
  Check(cudaStreamEndCapture(stream, &graph), "end the capture");
  cudaGraphExec_t executable = nullptr;
  Check(cudaGraphInstantiate(&executable, graph), "instantiate the graph");
  for (int i = 0; i < count; ++i) Check(cudaGraphLaunch(executable, stream), "launch the graph");
  increment<<<1, 1, 0, stream>>>(counter);
  return Holds(counter, 3 * count + 1);
}

// One launch in each form: cooperative, configured, and on the thread's own stream.
bool Forms(int) {
  int* counter = NewCounter();
  std::array<void*, 1> arguments = {&counter};
  Check(cudaLaunchCooperativeKernel(increment, 1, 1, arguments.data()), "launch cooperatively");
  cudaLaunchConfig_t config{};
  config.gridDim = 2;
  config.blockDim = 1;
  Check(cudaLaunchKernelEx(&config, increment, counter), "launch with a configuration");
  increment<<<3, 1, 0, cudaStreamPerThread>>>(counter);
  return Holds(counter, 1 + 2 + 3);
}

bool Reset(int count) {
  const bool correct_before = Increment(count);
  Check(cudaDeviceReset(), "reset the device");
  return correct_before && Increment(count);
}

// A launch that the driver refuses, then the same kernel with a shape that it takes.
bool BadLaunch(int count) {
  increment<<<1, 1, 1 << 20>>>(nullptr);
  return cudaGetLastError() != cudaSuccess && Increment(count);
}

bool ExitWhileRunning(int milliseconds) {
  spin<<<1, 1>>>(milliseconds * kCyclesPerMillisecond);
  return cudaGetLastError() == cudaSuccess;
}

// Keeps kernels of 10 ms queued, so that the GPU is never idle.
bool Busy(int count) {
  std::vector<cudaEvent_t> done(2);
  for (cudaEvent_t& event : done) Check(cudaEventCreate(&event), "make an event");
  for (int i = 0; i < count; ++i) {
    spin<<<1, 1>>>(10 * kCyclesPerMillisecond);
    cudaEventRecord(done[i % 2]);
    cudaEventSynchronize(done[(i + 1) % 2]);
  }
  return cudaDeviceSynchronize() == cudaSuccess;
}

// Prints the time per step, after one step that bears the set-up. With TURNS in the environment it
// does so again and again, as tests/bench/turns.py asks.
template <typename Step>
bool TimePerStep(int count, Step step) {
  cudaStream_t stream = NewStream();
  step(stream);
  workload::Synchronize();
  const auto time_steps = [&] {
    const double start = Seconds();
    for (int i = 0; i < count; ++i) step(stream);
    workload::Synchronize();
    return (Seconds() - start) / count * 1e9;
  };
  const char* turns = std::getenv("TURNS");
  if (turns == nullptr) return std::printf("ns_per_step=%.1f\n", time_steps()) > 0;
  std::ifstream requests(std::string(turns) + ".requests");
  std::ofstream answers(std::string(turns) + ".answers");
  for (std::string line; std::getline(requests, line);) answers << time_steps() << std::endl;
  return answers.good();
}

bool Launches(int count) {
  return TimePerStep(count, [](cudaStream_t stream) { empty<<<1, 1, 0, stream>>>(); });
}

// Each squares a matrix, in some 400 us on an H100.
bool Products(int count) {
  constexpr int kSize = 1024;
  constexpr size_t kElements = size_t{kSize} * kSize;
  auto* factor = workload::AllocateOnDevice<float>(kElements);
  auto* result = workload::AllocateOnDevice<float>(kElements);
  Check(cudaMemset(factor, 1, kElements * sizeof(float)), "fill the matrix");
  workload::Synchronize();
  return TimePerStep(count, [&](cudaStream_t stream) {
    product<<<dim3(kSize / 16, kSize / 16), dim3(16, 16), 0, stream>>>(factor, result, kSize);
  });
}

bool Ranges(int count) {
  return TimePerStep(count, [](cudaStream_t) { const workload::Range range("step"); });
}

}  // namespace

int main(int argc, char** argv) {
  // As nearly every PyTorch program has.
  if (void* pinned = nullptr; std::getenv("WITH_PINNED_MEMORY") != nullptr) {
    Check(cudaMallocHost(&pinned, 4096), "allocate pinned memory");
  }
  Table scenarios = {
      {"bad-launch", BadLaunch}, {"busy", Busy},        {"exit-while-running", ExitWhileRunning},
      {"forms", Forms},          {"graph", Graph},      {"increment", Increment},
      {"launches", Launches},    {"ranges", Ranges},    {"reset", Reset},
      {"threads", Threads},      {"products", Products}};
  scenarios.merge(ForTracing());
  scenarios.merge(ForReplay());
  scenarios.merge(ForPasses());
  scenarios.merge(ForSafety());
  scenarios.merge(ForSlowWork());
  const int count = argc > 2 ? workload::ParseNumber(argv[2]) : 1;
  if (argc < 2 || !scenarios.contains(argv[1]) || count < 1) {
    std::fprintf(stderr, "usage: scenarios NAME [COUNT], with one of these names:\n");
    for (const auto& [name, run] : scenarios) std::fprintf(stderr, "  %s\n", name.c_str());
    return 2;
  }
  return scenarios.at(argv[1])(count) ? 0 : 1;
}
