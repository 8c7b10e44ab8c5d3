#pragma once

#include <atomic>
#include <mutex>

#include "cupti_agent/cupti/cuda_access.h"
#include "cupti_agent/cupti/subscription.h"
#include "cupti_agent/tracing/module_map.h"
#include "cupti_agent/writer/trace_writer.h"

namespace klt::agent {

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
