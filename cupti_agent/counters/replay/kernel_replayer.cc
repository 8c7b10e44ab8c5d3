#include "cupti_agent/counters/replay/kernel_replayer.h"

#include <ranges>
#include <utility>

#include "common/base/kernel_name.h"
#include "common/base/text.h"
#include "cupti_agent/counters/replay/extra_runs.h"
#include "cupti_agent/counters/replay/not_repeatable.h"
#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

using State = IdleWatch::State;

bool MeansNoCounters(const Failure& failure) {
  const std::string_view code = failure.code();
  return code == notice::kCountersBusy || code == notice::kNoCounterPermission;
}

}  // namespace

KernelReplayer::KernelReplayer(const RecordingParts& parts, const RecordOptions& options)
    : cuda_(parts.cuda),
      tracer_(parts.tracer),
      writer_(parts.writer),
      options_(options.counters),
      set_(Combine(options_)),
      cubins_(set_.reads_instructions()
                  ? std::make_unique<CubinStore>(cuda_.cupti, parts.subscription)
                  : nullptr),
      idle_(parts),
      allocations_(cuda_.driver, parts.subscription),
      code_(cuda_.driver, parts.subscription, allocations_),
      output_(writer_, cubins_.get()),
      later_launches_(cuda_, options_, cubins_.get(), output_),
      progress_(options) {}

// What a GPU that never became idle still holds is leaked: stopping it would wait for ever.
KernelReplayer::~KernelReplayer() {
  if (gpus_.empty()) return;
  Guarded([this] { Leak(std::pair(std::move(gpus_), std::move(stop_open_collector_))); });
}

ReplayGpu& KernelReplayer::GpuOf(CUcontext context) {
  uint32_t device = 0;
  cuda_.cupti.GetDeviceId(context, &device);
  std::unique_ptr<ReplayGpu>& gpu = gpus_[device];
  if (gpu != nullptr && gpu->ranges.context() == context) {
    if (gpu->claim == nullptr) gpu->claim = std::make_unique<CounterClaim>(cuda_.driver, device);
    return *gpu;
  }
  gpu.reset();  // A device's counters serve one context at a time.
  auto claim = std::make_unique<CounterClaim>(cuda_.driver, device);
  gpu = std::make_unique<ReplayGpu>(cuda_, context, device, options_);
  gpu->claim = std::move(claim);
  gpu->ranges.Enable();  // Another program's hold on the counters shows here.
  output_.Describe(*gpu);
  return *gpu;
}

void KernelReplayer::AddSpan(Replay& replay, SpanKind kind) {
  const Interval time{replay.span_start_ns, NowNs()};
  writer_.AddSpan(kind, time, replay.chosen.correlation);
  replay.span_start_ns = time.end_ns;
  if (kind != SpanKind::kKernelReplay) return;
  replay_ns_ += time.duration_ns();
  progress_.NoteSpent(replay_ns_);
}

void KernelReplayer::NoteBusy(std::string_view symbol) {
  writer_.CountLoss(loss::kSkippedBusy);
  const std::lock_guard lock(mutex_);
  passed_over_.emplace(symbol);
}

std::optional<KernelReplayer::Replay> KernelReplayer::Prepare(const ChosenLaunch& chosen) {
  Replay replay{.chosen = chosen,
                .symbol = std::string(chosen.launch.symbol),
                .span_start_ns = chosen.entered_ns};
  if (waiting_.contains(replay.symbol)) {
    writer_.CountLoss(loss::kSkippedWaitingKernels);
    return std::nullopt;
  }
  // The copies and kernels of other contexts can write this one's memory.
  const State state = idle_.WaitForEarlierWork(chosen.launch.context, IdleWatch::Others::kAwaited);
  AddSpan(replay, SpanKind::kWaitBeforeReplay);
  if (state == State::kBusy) NoteBusy(replay.symbol);
  if (state != State::kIdle) return std::nullopt;
  {
    const std::lock_guard lock(mutex_);
    passed_over_.erase(replay.symbol);
  }
  StopOpenCollector();

  replay.scope = std::make_unique<ActivityTracer::ReplayScope>(tracer_, chosen.correlation);
  try {
    replay.gpu = &GpuOf(chosen.launch.context);
  } catch (const Failure& failure) {
    output_.GiveUp(failure);
  }
  AddSpan(replay, SpanKind::kProfilerSetup);
  if (replay.gpu == nullptr) return std::nullopt;
  return replay;
}

void KernelReplayer::OnOwnThread(ActivityTracer::ReplayScope& scope, CUcontext context,
                                 const std::function<void()>& work) const {
  StartQuietThread("kernelight", [&] {
    Subscription::IgnoreCallsOfThisThread();
    uint32_t context_id = 0;
    cuda_.cupti.GetContextId.Tolerate(context, &context_id);
    scope.BeginOwnWork(context_id);
    cuda_.driver.CtxSetCurrent(context);
    Guarded(work);
    scope.EndOwnWork();
  }).join();
}

void KernelReplayer::DoOwnWork(const ChosenLaunch& launch, const std::function<void()>& work) {
  if (replay_) return OnOwnThread(*replay_->scope, launch.launch.context, work);
  ActivityTracer::ReplayScope scope(tracer_, launch.correlation);
  OnOwnThread(scope, launch.launch.context, work);
}

LaunchSelector::Decision KernelReplayer::Choose(LaunchSelector& selector, ChosenLaunch& launch) {
  const LaunchSelector::Decision decision = selector.Consider(launch.launch);
  launch.index = decision.launch;
  launch.code_variant = decision.code_variant;
  output_.WriteCodeVariant(launch.correlation, decision.code_variant, launch.graph_node);
  if (decision.choice == LaunchSelector::Choice::kWaitsForPeers) {
    writer_.CountLoss(loss::kSkippedPeerKernels);
  }
  return decision;
}

bool KernelReplayer::MayUseHostMemory(const Relaunch& kernel) {
  if (allocations_.PointsToHost(kernel.ArgumentWords(sizeof(CUdeviceptr)))) return true;
  // PyTorch's modules are large, and print only as an assertion fails.
  const std::string_view symbol = kernel.launch().symbol;
  if (symbol.starts_with("_ZN2at")) return false;
  const auto module = code_.ModuleOf(kernel.loaded_function(), symbol);
  return module && module->calls_printf;
}

void KernelReplayer::Watch(Replay& replay, const std::function<void()>& step) {
  try {
    return step();
  } catch (const NotRepeatable& reason) {
    replay.why_once = reason.what();
  } catch (const Failure& failure) {
    MeansNoCounters(failure) ? output_.GiveUp(failure) : output_.ReportOnce(failure.notice());
    replay.why_once = "the checks of its memory fail";
  } catch (const std::bad_alloc&) {
    replay.why_once = "the host has run out of memory";
  }
  replay.watched.reset();
}

void KernelReplayer::BeginWatching(Replay& replay, const std::vector<Series::Piece>& pieces,
                                   const std::map<size_t, ChosenLaunch>& measured) {
  ClockReadings clocks;
  replay.gpu->managed.ReadClocks(clocks);
  for (const auto& [place, chosen] : measured) {
    replay.counters[place] = {.correlation = chosen.correlation,
                              .launch = chosen.index,
                              .kernel_name = std::string(chosen.launch.symbol),
                              .device = replay.gpu->device,
                              .method = CounterMethod::kKernelReplay,
                              .cache = CacheState::kWarm,
                              .ran_apart = true,
                              .clocks = clocks,
                              .graph_node = chosen.graph_node};
  }
  if (options_.mode == ReplayMode::kLaunches) return;
  OnOwnThread(*replay.scope, replay.chosen.launch.context, [&] {
    Watch(replay, [&] {
      replay.watched = std::make_unique<WatchedLaunch>(
          WatchedLaunch::Watches{cuda_, idle_, allocations_, code_}, *replay.gpu, pieces);
    });
  });
}

bool KernelReplayer::Begin(const ChosenLaunch& chosen) {
  std::optional<Replay> replay = Prepare(chosen);
  if (!replay) return false;
  replay->scope->RememberKernel(chosen.graph_node);
  BeginWatching(*replay, {chosen.launch}, {{0, chosen}});
  Await(std::move(*replay));
  return true;
}

bool KernelReplayer::BeginSeries(const std::vector<Series::Piece>& pieces,
                                 const std::map<size_t, ChosenLaunch>& measured) {
  std::optional<Replay> replay = Prepare(measured.begin()->second);
  if (!replay) return false;
  replay->is_series = true;
  BeginWatching(*replay, pieces, measured);
  if (replay->watched == nullptr) {
    AddSpan(*replay, SpanKind::kKernelReplay);
    return false;
  }
  Await(std::move(*replay));
  return true;
}

bool KernelReplayer::AwaitPiece(std::string_view symbol) {
  if (!replay_) return false;
  replay_->symbol = symbol;
  replay_->state = idle_.WaitForLaunch(replay_->chosen.launch.context);
  return replay_->state == State::kIdle;
}

bool KernelReplayer::BeginStandIn(const ChosenLaunch& chosen) {
  std::optional<Replay> replay = Prepare(chosen);
  if (!replay) return false;
  replay->is_stand_in = later_launches_.Begin(chosen, *replay->gpu, *replay->scope);
  if (!replay->is_stand_in) {
    AddSpan(*replay, SpanKind::kKernelReplay);
    return false;
  }
  Await(std::move(*replay));
  return true;
}

void KernelReplayer::Await(Replay replay) {
  AddSpan(replay, SpanKind::kKernelReplay);
  replay_ = std::move(replay);
}

bool KernelReplayer::End(bool launch_succeeded) {
  if (!replay_) return false;
  Replay replay = std::move(*replay_);
  replay_.reset();
  replay.chosen.launch.symbol = replay.symbol;
  CUcontext context = replay.chosen.launch.context;
  if (replay.is_stand_in && launch_succeeded) later_launches_.Note(replay.chosen, *replay.scope);
  const State state = replay.state == State::kIdle ? idle_.WaitForLaunch(context) : replay.state;
  std::optional<bool> has_values;
  const int64_t run_ns = NowNs() - replay.span_start_ns;
  // A stand-in is slowed by its collector, so its time is not the program's.
  if (!replay.is_stand_in) AddSpan(replay, SpanKind::kWaitBeforeReplay);
  if (!launch_succeeded || state != State::kIdle) {
    Abandon(replay, state);
  } else if (replay.is_stand_in) {
    later_launches_.End(replay.chosen, *replay.gpu);
  } else {
    if (replay.watched != nullptr) {
      OnOwnThread(*replay.scope, context, [&] { has_values = RunAgainIfSafe(replay); });
    }
    if (!has_values && !has_given_up() && !replay.is_series) {
      replay.counters[0].method = CounterMethod::kLaterLaunches;
      later_launches_.Add(replay.chosen, run_ns, std::move(replay.counters[0]), replay.why_once,
                          code_.MayWait(replay.symbol));
    }
  }
  replay.scope.reset();
  if (state != State::kBusy) StopOpenCollector();
  if (!replay.gpu->ranges.is_enabled() && !has_open_collector()) replay.gpu->claim.reset();
  AddSpan(replay, SpanKind::kKernelReplay);
  return has_values.value_or(false);
}

std::optional<bool> KernelReplayer::RunAgainIfSafe(Replay& replay) {
  Watch(replay, [&] { replay.watched->Judge(); });
  const std::unique_ptr<WatchedLaunch> watched = std::move(replay.watched);
  if (watched == nullptr) return std::nullopt;
  const auto places = std::views::keys(replay.counters);
  progress_.Begin(replay.symbol, places.size(), replay.gpu->ranges.passes());
  ExtraRuns::Result result = ExtraRuns::Measure({cuda_,
                                                 *replay.gpu,
                                                 cubins_.get(),
                                                 *replay.scope,
                                                 set_,
                                                 options_.flushes_caches,
                                                 *watched,
                                                 {places.begin(), places.end()}});
  progress_.End();
  for (const Notice& problem : result.problems) output_.ReportOnce(problem);
  if (result.values.empty()) {
    result.failure&& MeansNoCounters(*result.failure) ? output_.GiveUp(*result.failure)
                                                      : output_.NoteFailedReplay(result.failure);
    return false;
  }
  // Only a kernel that runs alone has samples and values by instruction.
  CountersEvent& first = replay.counters.begin()->second;
  if (options_.flushes_caches) first.cache = CacheState::kCold;
  first.samples = std::move(result.samples);
  auto values = result.values.begin();
  for (const auto& [place, counters] : replay.counters) {
    output_.Write(counters, *replay.gpu, std::move(*values++));
  }
  output_.WriteInstructions(first, std::move(result.instructions));
  return true;
}

// The driver refused the launch, or the kernel has faulted or not ended. Nothing here waits.
void KernelReplayer::Abandon(Replay& replay, State state) {
  if (state == State::kBusy) {
    output_.NoteWaitingKernel(replay.symbol);
    waiting_.insert(replay.symbol);
  }
  CUcontext context = replay.chosen.launch.context;
  if (replay.is_stand_in) {
    stop_open_collector_ =
        later_launches_.Abandon(replay.chosen, *replay.gpu, state == State::kBusy);
  } else if (replay.watched != nullptr) {
    if (replay.watched->is_probing()) {
      stop_open_collector_ = [gpu = replay.gpu] { gpu->probe->Abandon(); };
    }
    OnOwnThread(*replay.scope, context, [&] { replay.watched.reset(); });
  }
  if (stop_open_collector_) open_collector_context_ = context;
}

// Its context must be idle.
void KernelReplayer::StopOpenCollector() {
  if (open_collector_context_ == nullptr) return;
  ActivityTracer::ReplayScope scope(tracer_);
  OnOwnThread(scope, open_collector_context_, std::exchange(stop_open_collector_, nullptr));
  open_collector_context_ = nullptr;
}

// CUPTI 13.0 waits for the context as it stops or disables a collector, and blocks other threads'
// launches meanwhile.
void KernelReplayer::StopOpenCollectorIfIdle() {
  if (has_open_collector() &&
      idle_.MayStopCollectors(open_collector_context_, IdleWatch::Effort::kGlance)) {
    StopOpenCollector();
  }
}

void KernelReplayer::Release(IdleWatch::Effort effort) {
  for (auto& entry : gpus_) {
    std::unique_ptr<ReplayGpu>& gpu = entry.second;
    if (gpu == nullptr) continue;
    CUcontext context = gpu->ranges.context();
    if (!idle_.MayStopCollectors(context, effort)) continue;
    if (context == open_collector_context_) StopOpenCollector();
    const int64_t start_ns = NowNs();
    ActivityTracer::ReplayScope scope(tracer_);
    OnOwnThread(scope, context, [&] { gpu.reset(); });
    writer_.AddSpan(SpanKind::kProfilerSetup, {start_ns, NowNs()});
  }
  std::erase_if(gpus_, [](const auto& entry) { return entry.second == nullptr; });
}

bool KernelReplayer::YieldCounters() {
  for (const auto& [device, gpu] : gpus_) {
    if (gpu == nullptr) continue;
    gpu->claim.reset();
    CUcontext context = gpu->ranges.context();
    if (!gpu->ranges.is_enabled() && context != open_collector_context_) continue;
    if (!idle_.MayStopCollectors(context, IdleWatch::Effort::kWait)) return false;
    if (context == open_collector_context_) StopOpenCollector();
    const InContext in_context(cuda_.driver, context);
    gpu->DisableProfilers();
  }
  return true;
}

void KernelReplayer::Forget(CUcontext context) {
  if (context == open_collector_context_) {
    std::exchange(stop_open_collector_, nullptr)();
    open_collector_context_ = nullptr;
  }
  std::erase_if(gpus_, [&](const auto& entry) {
    if (entry.second == nullptr || entry.second->ranges.context() != context) return false;
    if (entry.second->scanner) entry.second->scanner->LeaveCodeToContext();
    return true;
  });
}

std::vector<Notice> KernelReplayer::Conclude() {
  std::vector<Notice> notices = later_launches_.Finish();
  const std::lock_guard lock(mutex_);
  if (passed_over_.empty()) return notices;
  std::set<std::string> names;
  for (const std::string& symbol : passed_over_) names.insert(FunctionName(symbol));
  notices.push_back({notice::kKernelsLeftOut,
                     "these kernels were skipped: " + ListSome(names) +
                         ". Earlier GPU work, or another thread's CUDA call or stream capture, had "
                         "not ended, and may have been waiting for the launch. Synchronise before "
                         "it if you can, or use --sample-counters."});
  return notices;
}

}  // namespace klt::agent
