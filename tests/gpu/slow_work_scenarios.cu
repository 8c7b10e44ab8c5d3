// Scenarios whose GPU work is still running when records are due. Each of their capture windows is
// both a range of the profiler API and the NVTX range "step".
#include <cuda_profiler_api.h>

#include <csignal>
#include <thread>

#include "tests/gpu/scenario.h"

__global__ void await_value(const volatile int* place, int value) {
  while (*place < value) {
  }
}

namespace scenario {
namespace {

// Loading a kernel later would wait for those that run.
int* LoadKernels() {
  int* counter = NewCounter();
  hang<<<1, 1>>>(0);
  await_value<<<1, 1>>>(counter, 0);
  empty<<<1, 1>>>();
  increment<<<1, 1>>>(NewCounter());
  workload::Synchronize();
  return counter;
}

template <typename Body>
void InWindow(Body body) {
  Check(cudaProfilerStart(), "start the profiler");
  {
    const workload::Range range("step");
    body();
  }
  Check(cudaProfilerStop(), "stop the profiler");
}

// Ten increments before the slow kernel, and 70 with their memsets behind it.
bool SlowKernel(int milliseconds) {
  int* counter = LoadKernels();
  int* scratch = NewCounter();
  for (int i = 0; i < 10; ++i) increment<<<1, 1>>>(counter);
  hang<<<1, 1>>>(milliseconds);
  for (int i = 0; i < 70; ++i) {
    increment<<<1, 1>>>(counter);
    Check(cudaMemsetAsync(scratch, 0, sizeof(int)), "clear the scratch");
  }
  return Holds(counter, 80);
}

// A graph of five increments runs 100 times before a kernel hangs on another stream, and ten times
// in each of the milliseconds after that.
bool GraphsBesideHang(int seconds) {
  int* counter = LoadKernels();
  cudaStream_t stream = NewStream();
  Check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), "begin a capture");
  for (int i = 0; i < 5; ++i) increment<<<1, 1, 0, stream>>>(counter);
  cudaGraph_t graph = nullptr;
  Check(cudaStreamEndCapture(stream, &graph), "end the capture");
  cudaGraphExec_t executable = nullptr;
  Check(cudaGraphInstantiate(&executable, graph), "instantiate the graph");
  Check(cudaGraphUpload(executable, stream), "upload the graph");
  const auto launch = [&](int count) {
    for (int i = 0; i < count; ++i) Check(cudaGraphLaunch(executable, stream), "launch the graph");
  };
  cudaStream_t other = NewStream();
  launch(100);
  hang<<<1, 1, 0, other>>>((seconds + 3) * 1000);
  for (const double end = Seconds() + seconds; Seconds() < end;) {
    launch(10);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return std::raise(SIGKILL) == 0;
}

// No window waits for its own work.
bool WindowsAndKill(int count) {
  int* counter = LoadKernels();
  for (int round = 0; round < count; ++round) {
    empty<<<1, 1>>>();
    InWindow([&] {
      hang<<<1, 1>>>(400);
      for (int i = 0; i < 40; ++i) increment<<<1, 1>>>(counter);
    });
  }
  return std::raise(SIGKILL) == 0;
}

// Each window's kernel ends only through one that is launched after the window.
bool WindowsThatWait(int count) {
  int* counter = LoadKernels();
  cudaStream_t waiting = NewStream();
  cudaStream_t setting = NewStream();
  for (int round = 1; round <= count; ++round) {
    InWindow([&] { await_value<<<1, 1, 0, waiting>>>(counter, round); });
    increment<<<1, 1, 0, setting>>>(counter);
    workload::Synchronize();
  }
  return Holds(counter, count);
}

// Prints what a window around one launch takes.
bool ShortWindows(int count) {
  int* counter = LoadKernels();
  const double start = Seconds();
  for (int round = 0; round < count; ++round) InWindow([&] { increment<<<1, 1>>>(counter); });
  std::printf("%.2f ms for each window\n", (Seconds() - start) / count * 1e3);
  return Holds(counter, count);
}

bool ShortThreads(int count) {
  int* counter = NewCounter();
  for (int i = 0; i < count; ++i) std::thread([counter] { increment<<<1, 1>>>(counter); }).join();
  return Holds(counter, count);
}

}  // namespace

Table ForSlowWork() {
  return {{"graphs-beside-hang", GraphsBesideHang}, {"short-threads", ShortThreads},
          {"short-windows", ShortWindows},          {"slow-kernel", SlowKernel},
          {"windows-and-kill", WindowsAndKill},     {"windows-that-wait", WindowsThatWait}};
}

}  // namespace scenario
