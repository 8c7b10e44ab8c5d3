#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "cupti_agent/writer/chunk_delivery.h"
#include "proto/chunk_builder.h"

namespace klt::agent {

// Holds events until the writer's thread fetches them. Only that thread calls these.
class EventSource {
 public:
  virtual ~EventSource() = default;

  enum class Occasion {
    kPoll,        // Between chunks, to keep queues short.
    kChunkEnd,    // The chunk is written next: hand over all that has happened.
    kFinalChunk,  // The same, for the last time.
  };
  virtual void Collect(ChunkBuilder& builder, Occasion occasion) = 0;
};

// Gives the thread the name that the operating system has for it, unless it has one.
void NameThreadOnce(ChunkBuilder& builder, uint32_t thread);

// Stores the notice and prints it.
void Report(ChunkBuilder& builder, const Notice& notice);

// Owns the thread that collects and encodes, and through it the one that writes, so that the
// program's threads never do.
class TraceWriter {
 public:
  // `last_source` is asked last for each chunk, which lets it add open ranges.
  TraceWriter(std::unique_ptr<OutputFile> file, uint64_t recording_id, uint64_t run_id,
              ProcessInfo process, EventSource& last_source);
  ~TraceWriter();

  // These never wait for the disk, and may be called from any thread. A source must live until
  // Finish has returned true.
  void AddSource(EventSource& source);
  void Post(std::function<void(ChunkBuilder&)> task);
  void AddSpan(SpanKind kind, Interval time, uint64_t correlation = 0);
  void CountLoss(const LossKind& kind);
  void Store(Notice notice);
  void Report(const Notice& notice);

  // While dormant, only chunks with news are written: a job may sleep so for weeks.
  void SetDormant(bool is_dormant) { is_dormant_ = is_dormant; }
  // Has the thread collect now rather than at its next turn.
  void Hurry();
  // Has a chunk written at once, and then calls `done` on the writer's thread. Only for tasks and
  // sources, which run there.
  void WriteChunkNow(std::function<void()> done) { after_chunk_.push_back(std::move(done)); }

  // Writes the final chunk, waits 10 s at most for the disk, and tells of any problem. Returns
  // false if the disk has stalled: a thread then still runs, and this object and its sources must
  // be leaked.
  bool Finish();
  // How much longer the process's latest Finish may wait for the disk. Takes no lock.
  static std::chrono::nanoseconds TimeLeftToFinish();

  // Why the trace is incomplete. Valid after Finish.
  const std::optional<Notice>& write_failure() const { return write_failure_; }
  // After Finish: it waited in vain for a source of records, and not for the disk.
  bool is_stuck() const { return is_stuck_; }

  OutputFile& file() { return delivery_.file(); }

 private:
  void Run();
  void Collect(EventSource::Occasion occasion);
  bool SleepUnlessFinishing(std::chrono::milliseconds time);

  const uint64_t run_id_;
  ChunkDelivery delivery_;

  // Owned by the thread.
  ChunkBuilder builder_;
  std::vector<EventSource*> sources_;
  std::vector<std::function<void()>> after_chunk_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::function<void(ChunkBuilder&)>> tasks_;
  uint64_t dropped_tasks_ = 0;
  bool has_begun_file_ = false;
  bool is_hurried_ = false;
  bool finishing_ = false;
  bool finished_ = false;
  ChunkDelivery::Outcome outcome_;
  std::optional<Notice> write_failure_;
  bool is_stuck_ = false;

  std::atomic<bool> is_dormant_ = false;
  std::thread thread_;
};

}  // namespace klt::agent
