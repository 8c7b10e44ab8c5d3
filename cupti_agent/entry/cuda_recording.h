#pragma once

#include <memory>
#include <optional>

#include "cupti_agent/counters/counter_collector.h"
#include "cupti_agent/cupti/cuda_access.h"
#include "cupti_agent/cupti/subscription.h"
#include "cupti_agent/tracing/activity_tracer.h"
#include "cupti_agent/tracing/stack_recorder.h"
#include "cupti_agent/windows/window_schedule.h"
#include "cupti_agent/writer/trace_writer.h"
#include "proto/record_options.h"

namespace klt::agent {

enum class Ending {
  kStop,         // The program goes on, so CUPTI is left with everything off.
  kProcessExit,  // Other threads may still be in CUDA; touch as little as possible.
};

// The part of a recording that comes from CUPTI.
class CudaRecording : public Switchable {
 public:
  // Loads CUPTI and takes its subscriber slot. Throws Failure.
  explicit CudaRecording(const TraceOptions& options) : tracer_(cuda_, options) {}

  // Leaves it paused. Throws Failure. `writer` must finish before this object is destroyed.
  void Start(const RecordOptions& options, TraceWriter& writer, WindowSchedule& schedule);

  void Resume() override;
  void Pause() override;
  bool HasCaughtUp() const override { return tracer_.HasCaughtUp(); }

  // Returns false if a callback is still running, in which case this object must be leaked.
  bool End(Ending ending);

  // Why no counters were taken although some were asked for.
  std::optional<Notice> ExplainEmptySelection();

 private:
  void SetCallbacksPaused(bool is_paused);

  CudaAccess cuda_;
  // First of all CUPTI calls: if another profiler has the slot, no other may follow.
  Subscription subscription_{cuda_.cupti};
  ActivityTracer tracer_;
  std::unique_ptr<CounterCollector> counters_;
  std::unique_ptr<StackRecorder> stacks_;
  bool started_ = false;
  bool has_traced_ = false;
};

}  // namespace klt::agent
