// What the scenarios share. Each is a small program that checks its own result.
#pragma once

#include <chrono>
#include <cstdio>
#include <map>
#include <string>

#include "workloads/workload.h"

__global__ void increment(int* value);
__global__ void empty();
__global__ void spin(long long cycles);
__global__ void hang(long long milliseconds);

namespace scenario {

using Table = std::map<std::string, bool (*)(int count)>;

// In tracing_scenarios.cu.
Table ForTracing();
// In replay_scenarios.cu.
Table ForReplay();
// In pass_scenarios.cu.
Table ForPasses();
// In safety_scenarios.cu.
Table ForSafety();
// In slow_work_scenarios.cu.
Table ForSlowWork();

using workload::Check;

constexpr long long kCyclesPerMillisecond = 1'750'000;  // Roughly; no test depends on it.

inline double Seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

inline int* NewCounter() {
  int* counter = workload::AllocateOnDevice<int>(1);
  Check(cudaMemset(counter, 0, sizeof(int)), "clear the counter");
  workload::Synchronize();
  return counter;
}

inline bool Holds(const int* counter, int expected) {
  workload::Synchronize();
  int value = 0;
  workload::Copy(&value, counter, 1);
  std::printf("value=%d expected=%d\n", value, expected);
  return value == expected;
}

inline cudaStream_t NewStream() {
  cudaStream_t stream = nullptr;
  Check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "make a stream");
  return stream;
}

}  // namespace scenario
