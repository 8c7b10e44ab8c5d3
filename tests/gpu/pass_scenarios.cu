// Scenarios with a loop, whose repetitions can serve as counter passes.
#include "tests/gpu/scenario.h"

// Neither ends until the other has begun. After two seconds or so it gives up, and says so.
__global__ void meet(volatile int* arrived, int side, int round, int* gave_up) {
  arrived[side] = round;
  const long long start = clock64();
  while (arrived[1 - side] < round) {
    if (clock64() - start > 2000 * scenario::kCyclesPerMillisecond) {
      *gave_up = 1;
      break;
    }
  }
  while (clock64() - start < scenario::kCyclesPerMillisecond) {
  }
}

__global__ void iterate(float* values, int rounds) {
  float value = values[threadIdx.x];
  for (int i = 0; i < rounds; ++i) value = value * 0.5F + 1;
  values[threadIdx.x] = value;
}

// The same, with work that grows from step to step.
__global__ void iterate_longer(float* values, const int* steps) {
  float value = values[threadIdx.x];
  for (int i = 0; i < 100 * *steps; ++i) value = value * 0.5F + 1;
  values[threadIdx.x] = value;
}

namespace scenario {
namespace {

bool WaitingPair(int count) {
  int* arrived = workload::AllocateOnDevice<int>(2);
  Check(cudaMemset(arrived, 0, 2 * sizeof(int)), "clear the flags");
  int* gave_up = NewCounter();
  cudaStream_t left = NewStream();
  cudaStream_t right = NewStream();
  for (int round = 1; round <= count; ++round) {
    const workload::Range range("pair");
    meet<<<1, 1, 0, left>>>(arrived, 0, round, gave_up);
    meet<<<1, 1, 0, right>>>(arrived, 1, round, gave_up);
    workload::Synchronize();
  }
  return Holds(gave_up, 0);
}

// Each step has three shapes of one kernel around a copy and a graph, and work that varies.
bool Stepped(int count) {
  int* counter = NewCounter();
  float* values = workload::AllocateOnDevice<float>(512);
  Check(cudaMemset(values, 0, 512 * sizeof(float)), "clear the values");
  workload::Synchronize();
  cudaStream_t stream = NewStream();
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  Check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), "begin a capture");
  increment<<<1, 1, 0, stream>>>(counter);
  iterate<<<8, 256, 0, stream>>>(values, 4000);
  Check(cudaStreamEndCapture(stream, &graph), "end the capture");
  Check(cudaGraphInstantiate(&executable, graph), "instantiate the graph");
  for (int step = 0; step < count; ++step) {
    const workload::Range range("step");
    iterate<<<1, 256, 0, stream>>>(values, 1000);
    Check(cudaMemcpyAsync(values + 256, values, 1024, cudaMemcpyDeviceToDevice, stream), "copy");
    iterate<<<2, 256, 0, stream>>>(values, 2000);
    Check(cudaGraphLaunch(executable, stream), "launch the graph");
    iterate<<<3, 256, 0, stream>>>(values, 3000);
    iterate_longer<<<1, 256, 0, stream>>>(values, counter);
    increment<<<1, 1, 0, stream>>>(counter);
  }
  return Holds(counter, 2 * count);
}

// Two steps begin like the others, with more work, and then launch another shape.
bool SteppedUnevenly(int count) {
  int* counter = NewCounter();
  float* values = workload::AllocateOnDevice<float>(256);
  Check(cudaMemset(values, 0, 256 * sizeof(float)), "clear the values");
  for (int step = 0; step < count; ++step) {
    const workload::Range range("step");
    const bool is_odd = step == 6 || step == 10;
    iterate<<<1, 256>>>(values, is_odd ? 9000 : 1000);
    iterate<<<is_odd ? 7 : 2, 256>>>(values, 2000);
    increment<<<1, 1>>>(counter);
  }
  return Holds(counter, count);
}

}  // namespace

Table ForPasses() {
  return {
      {"waiting-pair", WaitingPair}, {"stepped", Stepped}, {"stepped-unevenly", SteppedUnevenly}};
}

}  // namespace scenario
