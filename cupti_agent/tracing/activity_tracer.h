#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>

#include "cupti_agent/cupti/cuda_access.h"
#include "cupti_agent/cupti/record_decoder.h"
#include "cupti_agent/tracing/activity_switches.h"
#include "cupti_agent/tracing/call_watcher.h"
#include "cupti_agent/tracing/held_records.h"
#include "cupti_agent/tracing/stall_watch.h"
#include "cupti_agent/writer/trace_writer.h"

namespace klt::agent {

// Kernels, copies, allocations and calls, through CUPTI's Activity API.
class ActivityTracer {
 public:
  ActivityTracer(CudaAccess& cuda, const TraceOptions& options);

  // Both throw Failure. Nothing is recorded until it is turned on.
  void Prepare();
  void TurnOn();
  void TurnOff();
  ActivitySwitches& switches() { return switches_; }
  GreenContexts& green_contexts() { return decoder_.green_contexts(); }
  GraphAliases& graph_aliases() { return decoder_.graph_aliases(); }
  // `visit` sees each time that CUPTI reads, on the thread that reads it, for good.
  static void OnClock(void (*visit)(int64_t now_ns) noexcept);
  // Before the first Collect.
  void OnCall(RecordDecoder::CallVisitor complete) { decoder_.OnCall(std::move(complete)); }

  // Stands for all the records that exist now, complete or not.
  static uint64_t MarkRecords();

  // Tells a long queue from one that is stuck, by the records that exist when it is made.
  class WorkProgress {
   public:
    explicit WorkProgress(ActivityTracer& tracer);

    // Whether some of that work has ended since the last call. Cheap to call often.
    bool HasMoved();

   private:
    ActivityTracer& tracer_;
    const uint64_t mark_;
    HeldRecords held_;
    int64_t next_look_ns_;
    std::optional<HeldRecords::Position> position_;
  };

  // Waits up to `patience_ns` for running GPU work. With `renews`, that time begins anew whenever
  // some work ends. It does not synchronise: that would hang on a kernel that never ends, and break
  // a stream capture.
  void AwaitWork(int64_t patience_ns, bool renews);
  // After AwaitWork: gets the last records out of CUPTI.
  void Drain() { End(/*turns_off=*/false); }
  // The same, and leaves every record kind off.
  void Stop() { End(/*turns_off=*/true); }
  // For when the last Collect is over: graphs that run on spoil the times of their records.
  void TurnOffAfterDrain();

  // After a fatal error CUPTI has shut down, and any call would attach it again.
  void MakeNoMoreCalls() { finished_ = true; }
  bool is_finished() const { return finished_; }

  // For counter passes that span many calls, on any thread; the context must be idle. Kernel
  // records instrument the kernels, which spoils exact counts, and those of some copies are never
  // completed. Suspend throws Failure.
  void SuspendWorkRecords();
  void ResumeWorkRecords();

  // Brackets a kernel replay, during which the writer's thread does not flush.
  class ReplayScope {
   public:
    // `correlation` is that of the program's launch, if one comes in this time.
    explicit ReplayScope(ActivityTracer& tracer, uint64_t correlation = 0);
    ~ReplayScope();
    ReplayScope(const ReplayScope&) = delete;
    ReplayScope& operator=(const ReplayScope&) = delete;

    // Between these, the calling thread's work in the context is left out.
    void BeginOwnWork(uint32_t context);
    void EndOwnWork();
    // Until the scope ends; see SuspendWorkRecords.
    void StopWorkRecords() { tracer_.SuspendWhileLocked(); }
    bool has_stopped_work_records() const { return tracer_.is_work_suspended_; }
    // The program's launch in that time is added without times, as the kernel of an earlier launch
    // that was announced before it ran.
    void RememberKernel(uint64_t graph_node);
    void AddUnseenLaunch(RecordDecoder::LaunchId earlier, const StreamWork& work);

   private:
    ActivityTracer& tracer_;
    const std::lock_guard<std::mutex> lock_;
    const uint64_t correlation_;
  };

  // On the writer's thread. With a watcher, only the GPU work of its windows is kept. With a mark,
  // the finished records from before it are added at once; the result says whether that was all.
  bool Collect(ChunkBuilder& builder, EventSource::Occasion occasion, CallWatcher* watcher,
               std::optional<uint64_t> awaited_mark);
  // On the writer's thread. The next flush is forced: unfinished work is added without times.
  void GiveUpOnUnfinishedWork() { must_give_up_ = true; }

 private:
  void SuspendWhileLocked();
  void ResumeWhileLocked();
  bool Flush(uint32_t flags);
  size_t ForceFlush(uint64_t mark);
  bool FlushUnlessDelivered(uint64_t mark);
  void End(bool turns_off);
  struct Flushed {
    HeldRecords::Survey survey{};
    bool has_delivered = false;
    bool was_forced = false;
  };
  std::optional<Flushed> FlushAndInspect(uint64_t awaited_mark, bool is_due);
  uint64_t DecodeRecords(bool takes_held, ChunkBuilder& builder, CallWatcher* watcher);
  void ReportWhatIsMissing(ChunkBuilder& builder);
  void DescribeNewDevices(ChunkBuilder& builder);

  CudaAccess& cuda_;
  const bool traces_whole_graphs_;
  std::atomic<bool> expects_kernels_;  // Not once their records were switched off for counters.
  ActivitySwitches switches_;
  std::mutex flush_mutex_;
  bool is_on_ = false;              // Guarded by flush_mutex_.
  bool is_work_suspended_ = false;  // Likewise.
  std::atomic<bool> finished_ = false;
  std::atomic<uint64_t> dropped_by_cupti_ = 0;
  std::atomic<uint64_t> failed_drop_queries_ = 0;
  std::atomic<size_t> kept_buffers_ = 0;  // By CUPTI, after the last flush.
  std::atomic<bool> missed_last_flush_ = false;
  uint64_t last_mark_ = 0;  // Of AwaitWork.

  std::mutex replays_mutex_;
  OwnWork own_work_;
  std::vector<RecordDecoder::LaunchId> launches_to_remember_;
  std::vector<std::pair<RecordDecoder::LaunchId, StreamWork>> unseen_launches_;

  // Owned by the writer's thread.
  RecordDecoder decoder_;
  HeldRecords held_;
  StallWatch stall_;
  bool must_give_up_ = false;
  bool has_reported_overdue_ = false;
  int64_t next_flush_ns_ = 0;
  std::set<uint32_t> described_devices_;
};

}  // namespace klt::agent
