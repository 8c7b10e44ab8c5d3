// Scenarios in which running a kernel again could do harm.
#include <atomic>
#include <thread>

#include "tests/gpu/scenario.h"

namespace scenario {
namespace {

// A thread counts in pinned memory, with no CUDA call, while kernels are launched.
bool PinnedWriter(int count) {
  int* counter = NewCounter();
  long long* pinned = nullptr;
  Check(cudaMallocHost(&pinned, sizeof *pinned), "allocate pinned memory");
  volatile long long& shared = *pinned;
  shared = 0;
  std::atomic<bool> is_done = false;
  long long undone = 0;
  std::thread writer([&] {
    for (long long written = 0; !is_done;) {
      shared = ++written;
      std::this_thread::sleep_for(std::chrono::microseconds(50));
      if (shared != written) ++undone;
    }
  });
  for (int i = 0; i < count; ++i) increment<<<1, 1>>>(counter);
  const bool is_right = Holds(counter, count);
  is_done = true;
  writer.join();
  std::printf("undone=%lld of %lld\n", undone, static_cast<long long>(shared));
  return is_right && undone == 0;
}

// The kernel itself counts in pinned memory.
bool PinnedCounter(int count) {
  int* counter = nullptr;
  Check(cudaMallocHost(&counter, sizeof *counter), "allocate pinned memory");
  *counter = 0;
  for (int i = 0; i < count; ++i) increment<<<1, 1>>>(counter);
  return Holds(counter, count);
}

// Two kernels in turn.
bool Alternating(int count) {
  int* counter = NewCounter();
  for (int i = 0; i < count; ++i) {
    increment<<<1, 32>>>(counter);
    increment<<<5, 64>>>(counter);
  }
  return Holds(counter, count * (32 + 5 * 64));
}

// Nine tenths of the GPU's memory are allocated.
bool Crowded(int count) {
  size_t free = 0;
  size_t total = 0;
  Check(cudaMemGetInfo(&free, &total), "ask for the free memory");
  workload::AllocateOnDevice<char>(total / 10 * 9);
  int* counter = NewCounter();
  for (int i = 0; i < count; ++i) increment<<<1, 1>>>(counter);
  return Holds(counter, count);
}

}  // namespace

Table ForReplay() {
  return {{"crowded", Crowded},
          {"alternating", Alternating},
          {"pinned-counter", PinnedCounter},
          {"pinned-writer", PinnedWriter}};
}

}  // namespace scenario
