#include "cupti_agent/counters/counter_collector.h"

#include <chrono>

#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

constexpr std::chrono::seconds kGatePatience{5};
constexpr std::chrono::seconds kReplayPatience{10};

enum class Role { kNone, kInsideGate, kReplaying };

struct ThreadState {
  int depth = 0;
  Role role = Role::kNone;
};

}  // namespace

CounterCollector::CounterCollector(const RecordingParts& parts, const RecordOptions& options)
    : cuda_(parts.cuda),
      writer_(parts.writer),
      is_paused_(parts.is_paused),
      end_before_exit_handlers_(parts.end_before_exit_handlers),
      captures_(cuda_, parts.subscription),
      selector_(cuda_.cupti, options.counters),
      replayer_(cuda_, parts.subscription, parts.tracer, writer_, options) {
  Subscription& subscription = parts.subscription;
  // Every call that runs work on the GPU or changes its memory, which includes loading code.
  subscription.OnDriverCalls(
      cuda_.driver_calls.StartingWith(
          {"cuLaunch",           "cuGraphLaunch",      "cuMemcpy",
           "cuMemset",           "cuMemAlloc",         "cuMemFree",
           "cuMemMap",           "cuMemUnmap",         "cuMemPrefetch",
           "cuStreamWrite",      "cuStreamBatchMemOp", "cuStreamBeginCapture",
           "cuStreamEndCapture", "cuMemHost",          "cuMemCreate",
           "cuMemRelease",       "cuMemPool",          "cuArray",
           "cuModuleLoad",       "cuModuleUnload",     "cuModuleGetFunction",
           "cuLibraryLoad",      "cuLibraryUnload",    "cuKernelGetFunction",
           "cuFuncLoad",         "cuGraphInstantiate", "cuGraphUpload",
           "cuGraphExec"}),
      [this](CUpti_CallbackId id, const CUpti_CallbackData& call) {
        call.callbackSite == CUPTI_API_ENTER ? OnEnter(id, call) : OnExit(id, call);
      });
  subscription.OnResource(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
                          [this](const CUpti_ResourceData& resource) {
                            if (!gate_.Close(kGatePatience)) return;
                            replayer_.Release(resource.context);
                            gate_.Open();
                          });
  selector_.WatchFunctionHandles(subscription);
}

bool CounterCollector::Stop() {
  stopped_ = true;
  // exit() can come from inside a CUDA call, and a replayed kernel can hang.
  if (const ThreadState& state = calls_.Get<ThreadState>(); state.depth > 0) {
    is_stuck_ = state.role == Role::kReplaying;
    return false;
  }
  is_stuck_ = !gate_.WaitUntilOpen(kReplayPatience);
  if (!is_stuck_ && gate_.Close(kGatePatience)) OpenGate();
  return !is_stuck_;
}

void CounterCollector::OnEnter(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  ThreadState& state = calls_.Get<ThreadState>();
  if (state.depth++ > 0) return;
  state.role = Role::kNone;
  const bool is_choosing = !stopped_ && !is_paused_;
  const std::optional<Launch> launch = is_choosing ? ReadLaunch(id, call) : std::nullopt;
  const bool launches_graph = cuda_.driver_calls[id].starts_with("cuGraphLaunch");
  if (launches_graph || cuda_.driver_calls[id].starts_with("cuLaunch")) {
    HostMemoryWatch::NoteThatThisThreadLaunches();
  }
  if (launch && !captures_.IsCapturing(launch->stream) &&
      BeginReplayIfChosen(*launch, call.correlationId)) {
    state.role = Role::kReplaying;
    return;
  }
  if (is_choosing && launches_graph) {
    writer_.CountLoss(loss::kSkippedGraphLaunches);
  }
  gate_.Enter();
  state.role = Role::kInsideGate;
}

void CounterCollector::OnExit(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  ThreadState& state = calls_.Get<ThreadState>();
  // The depth is 0 for a call that began before the recording did.
  if (state.depth == 0 || --state.depth > 0) return;
  if (state.role == Role::kReplaying) {
    EndReplay(ReadLaunch(id, call).value_or(Launch{}), HasSucceeded(call));
  } else if (state.role == Role::kInsideGate) {
    gate_.Leave();
  }
}

bool CounterCollector::BeginReplayIfChosen(const Launch& launch, uint32_t cupti_correlation) {
  const int64_t entered_ns = NowNs();
  const uint64_t correlation = cuda_.correlations.Widen(cupti_correlation);
  const LaunchSelector::Decision decision = selector_.Consider(launch);
  replayer_.output().WriteCodeVariant(correlation, decision.code_variant);
  if (decision.choice == LaunchSelector::Choice::kWaitsForPeers) {
    writer_.CountLoss(loss::kSkippedPeerKernels);
  }
  const ChosenLaunch chosen{launch, decision.launch, decision.code_variant, correlation,
                            entered_ns};
  using Want = LaterLaunches::Want;
  const Want want = replayer_.later_launches().WantOf(chosen);
  bool is_chosen = decision.choice == LaunchSelector::Choice::kReplay;
  if (is_chosen && want == Want::kCounters) {
    selector_.Withdraw(launch);
    is_chosen = false;
  }
  if (!is_chosen && want == Want::kNothing) return false;

  if (!CloseGate()) {
    if (is_chosen) selector_.Withdraw(launch);
    writer_.CountLoss(loss::kSkippedBusy);
    writer_.AddSpan(SpanKind::kWaitBeforeReplay, {entered_ns, NowNs()}, correlation);
    return false;
  }
  using Outcome = KernelReplayer::Outcome;
  Outcome outcome = Outcome::kDone;
  is_stand_in_ = !is_chosen;
  // Whatever goes wrong, the gate must open again.
  Guarded([&] {
    if (stopped_) return;
    outcome = is_chosen ? replayer_.Begin(chosen) : replayer_.BeginStandIn(chosen);
    if (outcome == Outcome::kNotMeasured && !replayer_.has_given_up()) selector_.Withdraw(launch);
  });
  if (outcome != Outcome::kUnderWay) OpenGate();
  return outcome == Outcome::kUnderWay;
}

bool CounterCollector::CloseGate() {
  if (!gate_.Close(kGatePatience)) return false;
  // Synchronising the context would break another stream's capture.
  if (!captures_.IsAnyOpen()) return true;
  gate_.Open();
  return false;
}

void CounterCollector::EndReplay(const Launch& launch, bool launch_succeeded) {
  Guarded([&] {
    replayer_.End(launch_succeeded);
    if (!launch_succeeded && !is_stand_in_) selector_.Withdraw(launch);
  });
  OpenGate();
}

std::vector<Notice> CounterCollector::Conclude() {
  if (is_stuck_) {
    return {{notice::kCountersFailed,
             "the recording ended during a replay, which gave no counters. If that kernel waits "
             "for another, use --replay-mode range or --sample-counters."}};
  }
  if (const std::optional<Notice> empty = selector_.ExplainEmptySelection()) return {*empty};
  std::vector<Notice> notices;
  for (const auto& each : {selector_.ExplainOmissions(), replayer_.later_launches().Finish()}) {
    if (each) notices.push_back(*each);
  }
  return notices;
}

void CounterCollector::OpenGate() {
  if (replayer_.has_given_up()) stopped_ = true;
  selector_.SetSpent(replayer_.replay_ns());
  if (stopped_ || (selector_.IsExhausted() && replayer_.later_launches().empty())) {
    const int64_t start_ns = NowNs();
    if (replayer_.Release()) writer_.AddSpan(SpanKind::kProfilerSetup, {start_ns, NowNs()});
  }
  end_before_exit_handlers_();
  gate_.Open();
}

}  // namespace klt::agent
