#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "cupti_agent/cupti/cuda_access.h"
#include "cupti_agent/cupti/record_decoder.h"
#include "cupti_agent/tracing/activity_switches.h"
#include "cupti_agent/writer/trace_writer.h"

namespace klt::agent {

// Kernels, copies, synchronisation and calls, through CUPTI's Activity API.
class ActivityTracer : public EventSource {
 public:
  explicit ActivityTracer(CudaAccess& cuda) : cuda_(cuda), switches_(cuda), decoder_(cuda) {}

  // Throws Failure.
  void Start();

  // Gets the last records out of CUPTI, waiting up to `patience_ns` for running GPU work. It does
  // not synchronise: that would hang on a kernel that never ends, and break a stream capture.
  void Drain(int64_t patience_ns);
  // The same, and leaves every record kind off.
  void Stop(int64_t patience_ns);

  // After a fatal error CUPTI has shut down, and any call would attach it again.
  void MakeNoMoreCalls() { finished_ = true; }

  // Keeps the writer's thread from flushing for as long as the lock is held. Flushes first if a
  // chunk is waiting for that.
  std::unique_lock<std::mutex> HoldFlushes();

  void Collect(ChunkBuilder& builder, Occasion occasion) override;

 private:
  void Flush(uint32_t flags);
  void DescribeNewDevices(ChunkBuilder& builder);

  CudaAccess& cuda_;
  ActivitySwitches switches_;
  std::mutex flush_mutex_;
  std::atomic<bool> flush_is_due_ = false;
  std::atomic<bool> finished_ = false;
  std::atomic<uint64_t> dropped_by_cupti_ = 0;
  std::atomic<uint64_t> failed_drop_queries_ = 0;

  // Owned by the writer's thread.
  RecordDecoder decoder_;
  std::set<uint32_t> described_devices_;
};

}  // namespace klt::agent
