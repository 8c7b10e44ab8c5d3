#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "cupti_agent/tracing/nvtx_names.h"
#include "cupti_agent/tracing/nvtx_thread_log.h"
#include "cupti_agent/writer/trace_writer.h"

namespace klt::agent {

// The NVTX ranges of this process. It follows open ranges even while nothing records, so that a
// recording knows the ranges that it starts inside of.
class NvtxRecorder : public EventSource {
 public:
  // NVTX's callbacks take no user pointer, so there is one, and it is leaked.
  static NvtxRecorder& Get();
  static NvtxNames& Names();
  // In a forked child: forgets the parent's threads and ranges. Handles stay valid.
  static void ResetAfterFork();

  // Calls `hook` once, before the next range or mark.
  void OnFirstEvent(void (*hook)()) { first_event_hook_ = hook; }

  void StartRecording();
  void StopRecording() { recording_ = false; }

  int Push(uint32_t domain, std::string_view name);
  int Pop(uint32_t domain);
  uint64_t Start(uint32_t domain, std::string_view name);
  void End(uint64_t id);
  void Mark(uint32_t domain, std::string_view name);
  void NameThread(uint32_t thread, std::string_view name);

  void Collect(ChunkBuilder& builder, Occasion occasion) override;

 private:
  NvtxRecorder();
  void BeforeEvent();
  NvtxThreadLog& LogOfThisThread();
  void AddEnded(const OpenRange& range, int64_t end_ns);
  void Write(const RangeBatch& batch, ChunkBuilder& builder);
  void WriteThreadNames(ChunkBuilder& builder);

  std::atomic<void (*)()> first_event_hook_ = nullptr;
  std::atomic<bool> recording_ = false;
  pthread_key_t thread_end_key_{};

  // Taken before any log's lock.
  std::mutex mutex_;
  std::vector<std::shared_ptr<NvtxThreadLog>> logs_;
  std::map<uint64_t, OpenRange> started_;  // Any thread may end these.
  uint64_t last_range_id_ = 0;
  std::map<uint32_t, std::string> thread_names_;
  bool thread_names_changed_ = false;

  RangeBatch spare_batch_;  // Owned by the writer's thread.
};

}  // namespace klt::agent
