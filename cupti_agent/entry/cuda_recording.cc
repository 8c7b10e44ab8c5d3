#include "cupti_agent/entry/cuda_recording.h"

#include <cstdlib>

#include "cupti_agent/entry/agent.h"
#include "cupti_agent/tracing/graph_origins.h"
#include "cupti_agent/tracing/startup_timer.h"

namespace klt::agent {
namespace {

// How long running GPU work is waited for. At exit the program itself has not asked to wait.
constexpr int64_t kPatienceAtStopNs = 10'000'000'000;
constexpr int64_t kPatienceAtExitNs = 2'000'000'000;

}  // namespace

void CudaRecording::Start(const RecordOptions& options, TraceWriter& writer,
                          WindowSchedule& schedule) {
  writer.Post([cupti = cuda_.cupti.version(), driver = cuda_.driver.version()](auto& builder) {
    ProcessInfo process = builder.description().process();
    process.cupti_version = cupti;
    process.driver_version = driver;
    builder.description().SetProcess(std::move(process));
  });
  subscription_.OnFatalError([this, &writer](const std::string& error) {
    tracer_.MakeNoMoreCalls();
    writer.Report({notice::kTracingFailed, "CUPTI shut down (" + error +
                                               "). The program goes on, and the trace ends here."});
  });
  subscription_.OnResource(CUPTI_CBID_RESOURCE_CONTEXT_CREATED,
                           [](const CUpti_ResourceData&) { Agent::EndAtExitBeforeCuda(); });
  TimeContextCreation(cuda_, subscription_, writer);
  if (options.counters.enabled()) {
    counters_ = std::make_unique<CounterCollector>(cuda_, subscription_, tracer_, writer, options);
  }
  if (options.trace.call_stacks) {
    stacks_ = std::make_unique<StackRecorder>(cuda_, subscription_, writer);
  }
  if (options.trace.gpu_work && options.trace.nvtx && !options.trace.whole_graphs) {
    RecordGraphOrigins(cuda_, subscription_, writer);
  }
  if (options.windows.trigger == Trigger::kProfilerApi) {
    subscription_.OnDriverCalls(
        {CUPTI_DRIVER_TRACE_CBID_cuProfilerStart, CUPTI_DRIVER_TRACE_CBID_cuProfilerStop},
        [&schedule](CUpti_CallbackId id, const CUpti_CallbackData& call) {
          const bool starts = id == CUPTI_DRIVER_TRACE_CBID_cuProfilerStart;
          if (call.callbackSite == (starts ? CUPTI_API_EXIT : CUPTI_API_ENTER)) {
            schedule.OnProfilerCall(starts);
          }
        });
  }
  try {
    tracer_.Prepare();
    subscription_.Activate();
  } catch (...) {
    subscription_.Deactivate();
    throw;
  }
  started_ = true;
  writer.AddSource(tracer_);
}

void CudaRecording::Resume() {
  tracer_.Resume();
  has_traced_ = true;
  SetCallbacksPaused(false);
}

void CudaRecording::Pause() {
  SetCallbacksPaused(true);
  tracer_.Pause();
}

void CudaRecording::SetCallbacksPaused(bool is_paused) {
  if (counters_ != nullptr) counters_->SetPaused(is_paused);
  if (stacks_ != nullptr) stacks_->SetPaused(is_paused);
}

bool CudaRecording::End(Ending ending) {
  if (started_) {
    if (counters_ != nullptr) counters_->Stop();
    ending == Ending::kStop ? tracer_.Stop(kPatienceAtStopNs) : tracer_.Drain(kPatienceAtExitNs);
  }
  return subscription_.Deactivate();
}

std::optional<Notice> CudaRecording::ExplainEmptySelection() {
  return has_traced_ && counters_ != nullptr ? counters_->ExplainEmptySelection() : std::nullopt;
}

}  // namespace klt::agent
