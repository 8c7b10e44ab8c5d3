#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include "common/options/record_options.h"
#include "cupti_agent/counters/counting.h"
#include "cupti_agent/cupti/cuda_access.h"
#include "cupti_agent/cupti/subscription.h"
#include "cupti_agent/python/python_recorder.h"
#include "cupti_agent/threads/thread_sampler.h"
#include "cupti_agent/tracing/activity_tracer.h"
#include "cupti_agent/tracing/call_watcher.h"
#include "cupti_agent/tracing/graph_sampler.h"
#include "cupti_agent/tracing/graph_uploader.h"
#include "cupti_agent/tracing/other_work.h"
#include "cupti_agent/tracing/stack_recorder.h"
#include "cupti_agent/windows/window_schedule.h"
#include "cupti_agent/writer/trace_writer.h"

namespace klt::agent {

enum class Ending {
  kStop,         // The program goes on, so CUPTI is left with everything off.
  kProcessExit,  // Other threads may still be in CUDA, so the recording is never destroyed.
};

// The part of a recording that comes from CUPTI.
//
// After a window has closed, CUPTI stays on until that window's records have come, and the work
// that is submitted meanwhile is dropped. If it were switched off at once, the next launch of a
// CUDA graph would overwrite the end times of the one before (CUPTI 13.0).
class CudaRecording : public Switchable, public EventSource {
 public:
  // Loads CUPTI and takes its subscriber slot. Throws Failure.
  CudaRecording(const RecordOptions& options, bool may_be_late);

  // Leaves it paused. Throws Failure. `writer` must finish before this object is destroyed.
  void Start(const RecordOptions& options, TraceWriter& writer, WindowSchedule& schedule);

  void Resume() override;
  void Pause() override;
  int64_t CaughtUpToNs() const override { return caught_up_to_ns_; }
  void GiveUpOnUnfinishedWork() override { tracer_.GiveUpOnUnfinishedWork(); }

  void Collect(ChunkBuilder& builder, Occasion occasion) override;

  // Returns false if a callback is still running, in which case this object must be leaked.
  bool End(Ending ending);

  // At exit, once the trace is written: switches everything off, and frees the subscriber slot.
  void LetGoOfCupti();

  // Why counters that were asked for were not taken.
  std::vector<Notice> ExplainMissingCounters();

 private:
  struct PendingPause {
    int64_t time_ns;
    uint64_t records;          // A mark of the tracer's.
    bool is_mark_final;        // Every call of the window had returned when it was taken.
    int64_t delivered_ns = 0;  // When the last of those records came.
  };

  void AddHandlers(const RecordOptions& options, TraceWriter& writer, WindowSchedule& schedule);
  void AddCounters(const RecordOptions& options, TraceWriter& writer);
  void AddCpuSide(const TraceOptions& options, TraceWriter& writer);
  void SetCpuSidePaused(bool is_paused);
  void NoteNewPause();
  void SwitchOffUnlessResumed();

  CudaAccess cuda_;
  // First of all CUPTI calls: if another profiler has the slot, no other may follow.
  Subscription subscription_{cuda_.cupti};
  std::unique_ptr<CallWatcher> watcher_;  // Null if CUPTI's own records of calls will do.
  ActivityTracer tracer_;
  std::unique_ptr<Counting> counters_;
  std::unique_ptr<GraphSampler> graph_sampler_;
  std::unique_ptr<GraphUploader> graph_uploader_;
  std::unique_ptr<StackRecorder> stacks_;
  std::unique_ptr<ThreadSampler> sampler_;
  std::unique_ptr<PythonRecorder> python_;
  std::unique_ptr<OtherWork> other_work_;  // Null unless GPU work is traced.
  const bool has_missed_calls_;            // CUDA was started before the recording.
  bool samples_ = false;
  bool started_ = false;
  bool has_traced_ = false;
  std::atomic<uint64_t> exit_renewals_ = 0;

  std::mutex switch_mutex_;
  bool is_cupti_on_ = false;
  std::atomic<bool> is_paused_ = true;
  std::atomic<int64_t> last_pause_ns_ = 0;
  std::atomic<bool> is_paused_work_running_ = false;

  // Owned by the writer's thread.
  int64_t caught_up_to_ns_ = 0;
  std::optional<PendingPause> pending_;
};

}  // namespace klt::agent
