#include "cupti_agent/entry/cuda_recording.h"

#include <cstdlib>

#include "common/base/text.h"
#include "common/run/ranks.h"
#include "cupti_agent/counters/selection/launch.h"
#include "cupti_agent/entry/crash_hold.h"
#include "cupti_agent/entry/exit_hold.h"
#include "cupti_agent/entry/exit_order.h"
#include "cupti_agent/nccl/nccl_calls.h"
#include "cupti_agent/tracing/graph_origins.h"
#include "cupti_agent/tracing/nvtx_recorder.h"
#include "cupti_agent/tracing/startup_timer.h"
#include "cupti_agent/tracing/sync_recorder.h"
#include "cupti_agent/writer/host.h"
#include "cupti_host/cupti_search.h"

namespace klt::agent {
namespace {

// How long running GPU work is waited for. At exit the program itself has not asked to wait.
constexpr int64_t kPatienceAtStopNs = 10'000'000'000;
constexpr int64_t kPatienceAtExitNs = 2'000'000'000;

// CUPTI has used all of its parts within the first few passes.
constexpr uint64_t kMostExitRenewals = 64;

TraceOptions WithoutCalls(TraceOptions options) {
  options.calls = CallSelection::kNone;
  return options;
}

// Their own error does not say who holds CUPTI, and CUPTI does not tell us when it refuses them.
void TellOfExcludedProfilers() {
  static std::atomic<bool> has_told = false;
  if (has_told || RankIn(Environment()).value_or(0) != 0) return;
  const std::vector<std::string> loaded = LoadedProfilers();
  if (loaded.empty() || has_told.exchange(true)) return;
  Say("Kernelight holds CUPTI, so " + Join(loaded, " or ") + " would see no GPU work.");
}

std::optional<Interpreter> FindInterpreter(TraceWriter& writer) {
  try {
    return Interpreter::OfThisProcess();
  } catch (const Failure& failure) {
    writer.Report(failure.notice());
    return std::nullopt;
  }
}

}  // namespace

CudaRecording::CudaRecording(const RecordOptions& options, bool may_be_late)
    : watcher_(may_be_late || options.windows.enabled()
                   ? std::make_unique<CallWatcher>(cuda_, subscription_, options.trace.calls)
                   : nullptr),
      tracer_(cuda_, watcher_ != nullptr ? WithoutCalls(options.trace) : options.trace),
      has_missed_calls_(may_be_late && cuda_.driver.IsStarted()) {}

void CudaRecording::Start(const RecordOptions& options, TraceWriter& writer,
                          WindowSchedule& schedule) {
  writer.Post([cupti = cuda_.cupti.version(), driver = cuda_.driver.version()](auto& builder) {
    ProcessInfo process = builder.description().process();
    process.cupti_version = cupti;
    process.driver_version = driver;
    builder.description().SetProcess(std::move(process));
  });
  NoteCuptiAttached(true);
  AddHandlers(options, writer, schedule);
  try {
    tracer_.Prepare();
    if (other_work_ != nullptr) other_work_->Start(has_missed_calls_);
    subscription_.Activate(Subscription::Urgency::kAtOnce);
    // Whole graphs are recorded all the time, and only the watcher can tell which to keep.
    if (options.trace.whole_graphs) subscription_.Activate(Subscription::Urgency::kWithFirstWindow);
  } catch (...) {
    subscription_.Deactivate();
    NvtxRecorder::Get().stream_names().Detach();
    throw;
  }
  if (!options.quiet) TellOfExcludedProfilers();
  if (options.trace.calls != CallSelection::kNone)
    NcclCalls::Get().Attach({&writer, &is_paused_, python_.get()});
  started_ = true;
  last_pause_ns_ = caught_up_to_ns_ = NowNs();
  writer.AddSource(*this);
}

void CudaRecording::AddHandlers(const RecordOptions& options, TraceWriter& writer,
                                WindowSchedule& schedule) {
  subscription_.OnFatalError([this, &writer](const std::string& error) {
    tracer_.MakeNoMoreCalls();
    NvtxRecorder::Get().stream_names().Detach();
    NoteCuptiAttached(false);
    writer.Report({notice::kTracingFailed, "CUPTI shut down (" + error +
                                               "). The program goes on, and the trace ends here."});
  });
  subscription_.OnResource(CUPTI_CBID_RESOURCE_CONTEXT_CREATED,
                           [](const CUpti_ResourceData&) { RenewExitHandler(); });
  TimeContextCreation(cuda_, subscription_, writer);
  if (options.trace.calls != CallSelection::kNone) AddCpuSide(options.trace, writer);
  AddCounters(options, writer);
  if (options.trace.call_stacks) {
    stacks_ = std::make_unique<StackRecorder>(cuda_, subscription_, writer, is_paused_);
  }
  if (options.trace.calls != CallSelection::kNone) {
    RecordSyncs(cuda_, subscription_, writer, is_paused_);
  }
  const uint32_t sample_period = options.trace.graph_sample_period;
  const bool traces_nodes = !options.trace.whole_graphs || sample_period > 0;
  if (options.trace.gpu_work && (options.trace.nvtx || python_ != nullptr) && traces_nodes) {
    RecordGraphOrigins(cuda_, subscription_, writer, python_.get());
  }
  if (options.trace.gpu_work) {
    tracer_.green_contexts().Watch(cuda_, subscription_);
    other_work_ = std::make_unique<OtherWork>(cuda_, subscription_, tracer_.switches(), writer,
                                              is_paused_, !traces_nodes);
  }
  if (options.trace.gpu_work && sample_period > 0) {
    const auto on_twin = [this](CUgraph graph, CUgraphExec twin) {
      graph_uploader_->NoteInstance(graph, twin);
    };
    graph_sampler_ = std::make_unique<GraphSampler>(
        GraphSampler::Parts{cuda_, tracer_.graph_aliases(), writer, is_paused_, on_twin},
        subscription_, sample_period);
  }
  // After the handlers that put another graph in the place of the program's.
  if (options.trace.gpu_work && traces_nodes) {
    graph_uploader_ = std::make_unique<GraphUploader>(cuda_, subscription_, writer);
  }
  if (options.trace.gpu_work && options.trace.nvtx) {
    NvtxRecorder::Get().stream_names().Attach(cuda_, subscription_, has_missed_calls_);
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
}

void CudaRecording::AddCounters(const RecordOptions& options, TraceWriter& writer) {
  const auto renew = [this] {
    if (exit_renewals_++ < kMostExitRenewals) RenewExitHandler();
  };
  counters_ = Counting::For(
      options, {cuda_, subscription_, tracer_, writer, is_paused_, is_paused_work_running_, renew});
  if (counters_ == nullptr) return;
  samples_ = options.sampling.enabled;
  RenewExitHandlerAtExit();
  subscription_.OnDriverCalls(
      LaunchCalls(cuda_.driver_calls),
      [](CUpti_CallbackId, const CUpti_CallbackData&) { WatchThisThreadsExit(); });
}

void CudaRecording::AddCpuSide(const TraceOptions& options, TraceWriter& writer) {
  const std::optional<Interpreter> interpreter =
      options.python_stacks ? FindInterpreter(writer) : std::nullopt;
  const bool may_probe = interpreter && Memory::MayCheck();
  if (interpreter && !may_probe) {
    writer.Report(
        {notice::kNoPythonStacks,
         "modules have no paths and samples no Python stacks, because this system "
         "refuses process_vm_readv. Allow that call in the container's seccomp profile."});
  }
  if (options.samples_threads) {
    sampler_ = std::make_unique<ThreadSampler>(may_probe ? interpreter : std::nullopt);
  }
  if (interpreter) {
    python_ = std::make_unique<PythonRecorder>(*interpreter, cuda_, subscription_,
                                               /*uses_clock=*/watcher_ == nullptr);
    ActivityTracer::OnClock(&PythonRecorder::OnClock);
    if (watcher_ != nullptr)
      watcher_->TakeStacksFrom([this] { return python_->StackOfThisThread(); });
  }
  tracer_.OnCall([this](CallEvent& call) {
    NoteCallOfThread(call.thread, call.time.end_ns);
    if (python_ != nullptr && watcher_ == nullptr) call.python_stack = python_->StackOf(call);
    if (call.python_stack != nullptr || sampler_ == nullptr) return;
    callers::Note(call.thread);
    if (python_ != nullptr) call.python_stack = sampler_->compilations().StackOf(call);
  });
}

void CudaRecording::SetCpuSidePaused(bool is_paused) {
  if (python_ != nullptr) python_->SetPaused(is_paused);
  if (sampler_ != nullptr) sampler_->SetPaused(is_paused);
}

void CudaRecording::Resume() {
  const std::lock_guard lock(switch_mutex_);
  if (!is_cupti_on_) {
    if (!has_traced_ && !tracer_.is_finished())
      subscription_.Activate(Subscription::Urgency::kWithFirstWindow);
    tracer_.TurnOn();
    is_cupti_on_ = has_traced_ = true;
  }
  SetCpuSidePaused(false);
  if (watcher_ != nullptr) watcher_->BeginWindow();
  is_paused_ = false;
}

void CudaRecording::Pause() {
  if (watcher_ != nullptr) watcher_->EndWindow();
  last_pause_ns_ = NowNs();
  is_paused_ = true;
  SetCpuSidePaused(true);
}

void CudaRecording::NoteNewPause() {
  const int64_t pause_ns = last_pause_ns_;
  if (pause_ns == caught_up_to_ns_) return;
  if (pending_ && pending_->time_ns == pause_ns && pending_->is_mark_final) return;
  // Only a recording with a watcher is ever paused.
  const bool have_calls_returned = watcher_->HaveClosedWindowsSettled();
  pending_ = {pause_ns, ActivityTracer::MarkRecords(), have_calls_returned};
}

void CudaRecording::Collect(ChunkBuilder& builder, Occasion occasion) {
  NoteNewPause();
  const bool awaits_records = pending_ && pending_->delivered_ns == 0;
  const bool has_them =
      tracer_.Collect(builder, occasion, watcher_.get(),
                      awaits_records ? std::optional(pending_->records) : std::nullopt);
  if (awaits_records && has_them && pending_->is_mark_final) pending_->delivered_ns = NowNs();
  is_paused_work_running_ = pending_ && pending_->delivered_ns == 0;
  if (pending_ && pending_->delivered_ns != 0 &&
      (counters_ == nullptr || counters_->HasPostedUpTo(pending_->delivered_ns))) {
    caught_up_to_ns_ = pending_->time_ns;
    pending_.reset();
  }
  if (other_work_ != nullptr) other_work_->WriteTo(builder);
  if (python_ != nullptr) python_->Collect(builder, occasion);
  if (sampler_ != nullptr) sampler_->Collect(builder, occasion);
  SwitchOffUnlessResumed();
}

void CudaRecording::SwitchOffUnlessResumed() {
  const std::unique_lock lock(switch_mutex_, std::try_to_lock);
  if (!lock || !is_cupti_on_ || !is_paused_ || last_pause_ns_ != caught_up_to_ns_) return;
  is_cupti_on_ = false;
  tracer_.TurnOff();
}

bool CudaRecording::End(Ending ending) {
  bool have_counters_ended = true;
  if (sampler_ != nullptr) sampler_->Stop();
  if (started_) {
    NcclCalls::Get().Attach({});
    const std::lock_guard lock(switch_mutex_);
    is_cupti_on_ = false;  // So that the writer's thread switches nothing from here on.
    if (ending == Ending::kStop && watcher_ != nullptr) watcher_->EndWindow();
    const bool is_stop = ending == Ending::kStop;
    // The sampler must see the last work run. Other counters would begin replays meanwhile.
    if (counters_ != nullptr && !samples_) have_counters_ended = counters_->Stop();
    tracer_.AwaitWork(is_stop ? kPatienceAtStopNs : kPatienceAtExitNs, /*renews=*/is_stop);
    if (counters_ != nullptr && samples_) have_counters_ended = counters_->Stop();
    is_stop ? tracer_.Stop() : tracer_.Drain();
  }
  NvtxRecorder::Get().stream_names().Detach();
  return subscription_.Deactivate() && have_counters_ended;
}

void CudaRecording::LetGoOfCupti() {
  if (!IsCuptiAttached()) return;
  tracer_.TurnOffAfterDrain();
  subscription_.Unsubscribe();
}

std::vector<Notice> CudaRecording::ExplainMissingCounters() {
  if (!has_traced_ || counters_ == nullptr) return {};
  return counters_->Conclude();
}

}  // namespace klt::agent
