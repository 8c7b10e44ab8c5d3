// Work that is neither a kernel, a copy nor a memset. Each kind is recorded from the first call
// that can cause it, so other programs pay nothing. What cannot be recorded gets a notice.
#pragma once

#include <atomic>
#include <mutex>
#include <set>
#include <string>

#include "cupti_agent/cupti/cuda_access.h"
#include "cupti_agent/cupti/subscription.h"
#include "cupti_agent/tracing/activity_switches.h"
#include "cupti_agent/tracing/host_functions.h"
#include "cupti_agent/writer/trace_writer.h"

namespace klt::agent {

class OtherWork {
 public:
  OtherWork(CudaAccess& cuda, Subscription& subscription, ActivitySwitches& switches,
            TraceWriter& writer, const std::atomic<bool>& is_paused, bool traces_whole_graphs);

  // Once CUPTI has its buffers and its clock. `has_missed_calls`: CUDA was started earlier.
  void Start(bool has_missed_calls);

  // On the writer's thread.
  void WriteTo(ChunkBuilder& builder) { host_functions_.WriteTo(builder); }

 private:
  void WatchManagedMemory(Subscription& subscription);
  void WatchGraphs(Subscription& subscription);
  void OnManagedMemory();
  void OnHostNode();
  void OnInstantiation(uint64_t flags);
  void OnDecompression();
  void TellOfMissing(const std::string& what, const std::string& remedy);

  CudaAccess& cuda_;
  ActivitySwitches& switches_;
  TraceWriter& writer_;
  const bool traces_whole_graphs_;
  std::atomic<bool> traces_device_graphs_ = false;
  HostFunctions host_functions_;

  std::mutex mutex_;
  std::set<std::string> told_;
};

}  // namespace klt::agent
