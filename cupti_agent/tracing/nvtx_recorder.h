#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "common/options/range_pattern.h"
#include "cupti_agent/tracing/nvtx_names.h"
#include "cupti_agent/tracing/nvtx_thread_log.h"
#include "cupti_agent/tracing/stream_names.h"
#include "cupti_agent/writer/trace_writer.h"

namespace klt::agent {

// The NVTX ranges of this process. It follows open ranges even while nothing records, so that a
// recording knows the ranges that it starts inside of.
class NvtxRecorder : public EventSource {
 public:
  // NVTX's callbacks take no user pointer, so there is one, and it is leaked.
  static NvtxRecorder& Get() {
    static auto* const recorder = new NvtxRecorder;
    return *recorder;
  }
  static NvtxNames& Names();
  // In a forked child: forgets the parent's threads and ranges. Handles stay valid.
  static void ResetAfterFork();

  StreamNames& stream_names() { return stream_names_; }

  // Calls `hook` once, before the next range or mark.
  void OnFirstEvent(void (*hook)()) { first_event_hook_ = hook; }

  // A recording starts paused.
  void StartRecording();
  void StopRecording();
  void Resume() { latest_start_ns_ = INT64_MAX; }
  // Ranges that are open now are still recorded when they end.
  void Pause(int64_t now_ns) { latest_start_ns_ = now_ns; }

  // Until the recording stops, `watcher` is called before each range of this name begins and after
  // it ends, on the program's thread and under no lock. The name may be NAME@DOMAIN or NAME@*.
  using Watcher = std::function<void(bool begins)>;
  enum class Purpose : uint8_t { kWindows, kSteps };  // One watcher each. They nest in this order.
  void Watch(Purpose purpose, std::string_view name, Watcher watcher);

  // Until the recording stops, ranges keep their names for RangesOpenHere. That slows each push.
  void KeepNames() { keeps_names_ = true; }
  OpenRanges RangesOpenHere();

  // Ties the node to the ranges that are open on this thread. Returns false if there are none.
  bool AddGraphNode(uint64_t node);

  int Push(uint32_t domain, std::string_view name);
  int Pop(uint32_t domain);
  // Arguments are packed. Amend, for the innermost pushed range, and End take the range's new name
  // or an empty one.
  void Amend(uint32_t domain, std::string_view name, std::string_view arguments);
  uint64_t Start(uint32_t domain, std::string_view name, std::string_view arguments);
  void End(uint64_t id, std::string_view name, std::string_view arguments);
  void Mark(uint32_t domain, std::string_view name, std::string_view arguments);
  void CountUnreadPayloads(uint64_t count);
  void NameThread(uint32_t thread, std::string_view name);

  void Collect(ChunkBuilder& builder, Occasion occasion) override;

 private:
  NvtxRecorder();
  void BeforeEvent();
  NvtxThreadLog& LogOfThisThread();
  NvtxThreadLog& AddLogForThisThread();
  // A set of watchers has one bit for each Purpose.
  uint8_t AnnounceIfWatched(uint32_t domain, std::string_view name);
  void Announce(uint8_t watchers, bool begins);
  void AddEnded(const OpenRange& range, int64_t end_ns);
  void WriteThreadNames(ChunkBuilder& builder);

  std::atomic<void (*)()> first_event_hook_ = nullptr;
  std::atomic<bool> keeps_names_ = false;
  std::atomic<bool> has_writer_ = false;                  // It outlasts the recording by one chunk.
  std::atomic<int64_t> latest_start_ns_ = 0;              // Of the ranges that are recorded.
  std::array<std::atomic<uint32_t>, 2> watched_names_{};  // Handles of Names(), read with no lock.
  pthread_key_t thread_end_key_{};
  StreamNames stream_names_;

  std::mutex mutex_;
  std::vector<std::shared_ptr<NvtxThreadLog>> logs_;
  std::map<uint64_t, OpenRange> started_;  // Any thread may end these.
  std::array<Watcher, 2> watchers_;
  int64_t latest_start_at_stop_ns_ = 0;  // For the last chunk, which is written after the stop.
  uint64_t last_range_id_ = 0;
  // Started ranges that made room for newer ones, and were counted then.
  uint64_t last_evicted_id_ = 0;
  uint64_t evicted_and_not_ended_ = 0;
  size_t logs_since_collect_ = 0;
  uint64_t dropped_with_logs_ = 0;
  std::map<uint32_t, std::string> thread_names_;
  bool thread_names_changed_ = false;
};

}  // namespace klt::agent
