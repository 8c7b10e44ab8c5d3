#include "cupti_agent/entry/cuda_recording.h"

#include <cstdlib>

#include "cupti_agent/entry/agent.h"
#include "cupti_agent/tracing/startup_timer.h"

namespace klt::agent {
namespace {

// How long running GPU work is waited for. At exit the program itself has not asked to wait.
constexpr int64_t kPatienceAtStopNs = 10'000'000'000;
constexpr int64_t kPatienceAtExitNs = 2'000'000'000;

}  // namespace

void CudaRecording::Start(const RecordOptions& options, TraceWriter& writer) {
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
  try {
    subscription_.Activate();
    tracer_.Start();
  } catch (...) {
    subscription_.Deactivate();
    throw;
  }
  started_ = true;
  writer.AddSource(tracer_);
}

bool CudaRecording::End(Ending ending) {
  if (started_) {
    if (counters_ != nullptr) counters_->Stop();
    ending == Ending::kStop ? tracer_.Stop(kPatienceAtStopNs) : tracer_.Drain(kPatienceAtExitNs);
  }
  return subscription_.Deactivate();
}

std::optional<Notice> CudaRecording::ExplainEmptySelection() {
  return started_ && counters_ != nullptr ? counters_->ExplainEmptySelection() : std::nullopt;
}

}  // namespace klt::agent
