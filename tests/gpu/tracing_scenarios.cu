// Scenarios for capture windows, graphs and allocations. A launch's grid tells which one it was.
#include <cuda_profiler_api.h>
#include <unistd.h>

#include <atomic>
#include <thread>
#include <vector>

#include "tests/gpu/scenario.h"

namespace scenario {
namespace {

using workload::Range;

constexpr size_t kMebibyte = size_t{1} << 20;

template <typename Body>
cudaGraph_t Capture(cudaStream_t stream, Body body) {
  cudaGraph_t graph = nullptr;
  Check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "begin a capture");
  body();
  Check(cudaStreamEndCapture(stream, &graph), "end the capture");
  return graph;
}

cudaGraphExec_t Instantiate(cudaGraph_t graph) {
  cudaGraphExec_t executable = nullptr;
  Check(cudaGraphInstantiate(&executable, graph), "instantiate the graph");
  return executable;
}

bool WasToldToStop() { return access("stop", F_OK) == 0; }

// Launches grids 1, 2, 3... until the file `stop` appears, and prints when each call began and
// returned.
bool Ticks(int most) {
  cudaStream_t stream = NewStream();
  for (int tick = 1; tick <= most && !WasToldToStop(); ++tick) {
    const double before = Seconds();
    empty<<<tick, 1, 0, stream>>>();
    std::printf("%d %.9f %.9f\n", tick, before, Seconds());
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return cudaDeviceSynchronize() == cudaSuccess;
}

// Range N launches a spin and the grids N and 100 (twice, in a graph made beforehand). Outside it
// is the grid 999. Nothing is waited for, so work is in flight at both ends of each range.
bool CaptureRanges(int count) {
  cudaStream_t stream = NewStream();
  cudaGraphExec_t graph = Instantiate(Capture(stream, [&] {
    const Range captured("captured");
    for (int i = 0; i < 2; ++i) empty<<<100, 1, 0, stream>>>();
  }));
  const auto outside = [&] {
    spin<<<999, 1, 0, stream>>>(20 * kCyclesPerMillisecond);
    empty<<<999, 1, 0, stream>>>();
    Check(cudaGraphLaunch(graph, stream), "launch the graph");
  };
  for (int number = 1; number <= count; ++number) {
    outside();
    Check(cudaProfilerStart(), "start the profiler");
    {
      const Range step("step");
      spin<<<1, 1, 0, stream>>>(20 * kCyclesPerMillisecond);
      empty<<<number, 1, 0, stream>>>();
      Check(cudaGraphLaunch(graph, stream), "launch the graph");
    }
    Check(cudaProfilerStop(), "stop the profiler");
    outside();
  }
  return cudaDeviceSynchronize() == cudaSuccess;
}

// Threads launch kernels and graphs as fast as they can, until the file `stop` appears.
bool Hammer(int threads) {
  int* counter = NewCounter();
  std::atomic<int> increments = 0;
  std::vector<std::thread> hammers(threads);
  for (std::thread& hammer : hammers) {
    hammer = std::thread([&] {
      cudaStream_t stream = NewStream();
      cudaGraphExec_t graph =
          Instantiate(Capture(stream, [&] { increment<<<2, 1, 0, stream>>>(counter); }));
      while (!WasToldToStop()) {
        for (int i = 0; i < 10; ++i) increment<<<1, 1, 0, stream>>>(counter);
        Check(cudaGraphLaunch(graph, stream), "launch the graph");
        Check(cudaStreamSynchronize(stream), "finish a stream");
        increments += 12;
      }
    });
  }
  for (std::thread& hammer : hammers) hammer.join();
  return Holds(counter, increments);
}

// Grid 1 is captured in "model/first", a memset and grid 2 in "model/second", grid 3 in no range,
// and grid 4 in "child", as a graph inside the graph. A clone of all that is launched.
bool ScopedGraph(int count) {
  int* counter = NewCounter();
  cudaStream_t stream = NewStream();
  cudaGraph_t graph = Capture(stream, [&] {
    {
      const Range model("model");
      {
        const Range first("first");
        empty<<<1, 1, 0, stream>>>();
      }
      const Range second("second");
      cudaMemsetAsync(counter, 0, sizeof(int), stream);
      empty<<<2, 1, 0, stream>>>();
    }
    empty<<<3, 1, 0, stream>>>();
  });
  cudaGraph_t child = Capture(stream, [&] {
    const Range range("child");
    empty<<<4, 1, 0, stream>>>();
  });
  cudaGraphExec_t executable = nullptr;
  {
    const Range build("build");
    cudaGraphNode_t node = nullptr;
    Check(cudaGraphAddChildGraphNode(&node, graph, nullptr, 0, child), "nest the graphs");
    cudaGraph_t clone = nullptr;
    Check(cudaGraphClone(&clone, graph), "clone the graph");
    executable = Instantiate(clone);
  }
  for (int i = 0; i < count; ++i) {
    const Range replay("replay");
    Check(cudaGraphLaunch(executable, stream), "launch the graph");
  }
  return cudaDeviceSynchronize() == cudaSuccess;
}

// On the device 96 MiB at the peak and 32 never released; 8 pinned and 4 managed.
bool Allocations(int) {
  void* large = workload::AllocateOnDevice<char>(64 * kMebibyte);
  workload::AllocateOnDevice<char>(32 * kMebibyte);
  Check(cudaFree(large), "free memory");
  cudaStream_t stream = NewStream();
  void* memory = nullptr;
  Check(cudaMallocAsync(&memory, 16 * kMebibyte, stream), "allocate from a pool");
  Check(cudaFreeAsync(memory, stream), "free to a pool");
  Check(cudaMallocHost(&memory, 8 * kMebibyte), "allocate pinned memory");
  Check(cudaFreeHost(memory), "free pinned memory");
  Check(cudaMallocManaged(&memory, 4 * kMebibyte), "allocate managed memory");
  Check(cudaFree(memory), "free managed memory");
  return cudaDeviceSynchronize() == cudaSuccess;
}

}  // namespace

Table ForTracing() {
  return {{"allocations", Allocations},
          {"capture-ranges", CaptureRanges},
          {"hammer", Hammer},
          {"scoped-graph", ScopedGraph},
          {"ticks", Ticks}};
}

}  // namespace scenario
