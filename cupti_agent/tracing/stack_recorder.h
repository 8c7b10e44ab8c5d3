#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <span>

#include "cupti_agent/cupti/cuda_access.h"
#include "cupti_agent/cupti/subscription.h"
#include "cupti_agent/tracing/module_map.h"
#include "cupti_agent/writer/trace_writer.h"

namespace klt::agent {

struct ReturnAddresses {
  // Innermost first.
  static ReturnAddresses OfThisThread();
  std::span<const uintptr_t> all() const { return {values.data(), count}; }

  // The outer frames of a deeper stack are left out. Some ten are ours, CUPTI's and CUDA's.
  std::array<uintptr_t, 96> values{};
  size_t count = 0;
};

// Records the CPU stack of each call that submits GPU work, as addresses. Names are the viewer's
// job. It must outlive the writer's thread.
class StackRecorder {
 public:
  StackRecorder(CudaAccess& cuda, Subscription& subscription, TraceWriter& writer,
                const std::atomic<bool>& is_paused);

 private:
  void Record(uint64_t correlation);

  TraceWriter& writer_;
  std::mutex mutex_;
  ModuleMap modules_;
};

}  // namespace klt::agent
