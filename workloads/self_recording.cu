// Links the agent and records only its timed steps, not its set-up or warm-up:
//
//   self_recording                       writes self_recording.klt
//   self_recording --variant counters    the same, with hardware counters. CUDA has started by
//                                        then, so each pass takes a step of its own, and the
//                                        kernel is counted as a group
#include <kernelight/kernelight.h>

#include <algorithm>
#include <string>
#include <vector>

#include "workloads/workload.h"

__global__ void clear(float* values, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) values[i] = 0;
}

__global__ void advance(float* values, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) values[i] += 1;
}

int main(int argc, char** argv) {
  const workload::Options options = workload::ParseOptions(
      argc, argv, {.size = 1 << 24, .warmup = 3, .repeat = 12, .variant = "trace"},
      {"trace", "counters"});
  constexpr int kBlockSize = 256;
  const int n = options.size;
  const int blocks = workload::BlocksFor(n, kBlockSize);
  float* values = workload::AllocateOnDevice(n);
  clear<<<blocks, kBlockSize>>>(values, n);
  for (int step = 0; step < options.warmup; ++step) advance<<<blocks, kBlockSize>>>(values, n);
  workload::Synchronize();

  {
    const std::string flags = options.variant == "counters" ? "--set basic" : "";
    const kernelight::ScopedRecording recording((flags + " -f -o self_recording.klt").c_str());
    if (recording.status() != KERNELIGHT_OK) {
      std::fprintf(stderr, "running unrecorded: %s\n", kernelight_last_error());
    }
    for (int step = 0; step < options.repeat; ++step) {
      const workload::Range range("Step");
      advance<<<blocks, kBlockSize>>>(values, n);
      workload::Synchronize();
    }
  }

  std::vector<float> result(n);
  workload::Copy(result.data(), values, n);
  cudaFree(values);
  const auto steps = static_cast<float>(options.warmup + options.repeat);
  return workload::Conclude("self_recording", options,
                            std::count(result.begin(), result.end(), steps) == n);
}
