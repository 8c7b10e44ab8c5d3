#include "cupti_agent/counters/passes/pass_counting.h"

#include <chrono>
#include <utility>

#include "cupti_agent/counters/passes/repetition_passes.h"
#include "cupti_agent/counters/passes/rerun_passes.h"
#include "cupti_agent/counters/passes/step_passes.h"
#include "cupti_agent/tracing/step_marks.h"
#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

constexpr std::chrono::seconds kPassPatience{10};

struct ThreadState {
  int depth = 0;
  bool holds_lock = false;
  bool is_under_way = false;  // It counts among PassRunner::launches_under_way.
};

// CUPTI reports the calls that it makes itself. Subscription leaves them out only inside a handler.
thread_local bool is_outside_handler = false;

template <typename Body>
void OutsideHandler(const Body& body) {
  is_outside_handler = true;
  Guarded(body);
  is_outside_handler = false;
}

CounterOptions ForSelector(CounterOptions options) {
  if (options.mode == ReplayMode::kApplication) return options;
  // These modes look at every launch, and apply the limits themselves.
  options.every_launch = true;
  options.launch_count.reset();
  return options;
}

std::unique_ptr<PassSchedule> ScheduleFor(const RecordOptions& options, PassRunner& runner) {
  if (options.counters.reruns_program()) return std::make_unique<RerunPasses>(options, runner);
  if (options.counters.measures_groups()) {
    return std::make_unique<RepetitionPasses>(options, runner);
  }
  return std::make_unique<StepPasses>(options, runner);
}

uint64_t KeyOf(const Launch& launch, const LaunchSelector::Decision& decision) {
  uint64_t key = Mix(decision.symbol_hash,
                     uint64_t{decision.code_variant} << 32 | launch.dynamic_shared_bytes);
  for (size_t i = 0; i < 3; ++i) key = Mix(key, uint64_t{launch.grid[i]} << 32 | launch.block[i]);
  return key;
}

}  // namespace

PassCounting::PassCounting(const RecordingParts& parts, const RecordOptions& options)
    : parts_(parts),
      options_(options.counters),
      captures_(parts.cuda, parts.subscription),
      selector_(ForSelector(options_),
                [this](const Launch& launch) { return PlaceOf(parts_.cuda.cupti, launch); }),
      runner_(parts, options_, captures_),
      schedule_(ScheduleFor(options, runner_)) {
  Subscription& subscription = parts.subscription;
  subscription.OnDriverCalls(LaunchCalls(parts.cuda.driver_calls),
                             [this](CUpti_CallbackId id, const CUpti_CallbackData& call) {
                               if (is_outside_handler) return;
                               call.callbackSite == CUPTI_API_ENTER ? OnEnter(id, call)
                                                                    : OnExit(call);
                             });
  subscription.OnDriverCalls(parts.cuda.driver_calls.StartingWith({"cuStreamBeginCapture"}),
                             [this](CUpti_CallbackId, const CUpti_CallbackData& call) {
                               if (call.callbackSite != CUPTI_API_ENTER) return;
                               const std::lock_guard lock(guard_->mutex);
                               Interrupt();
                             });
  subscription.OnResource(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
                          [this](const CUpti_ResourceData& resource) {
                            if (is_outside_handler || calls_.Get<ThreadState>().depth > 0) return;
                            const std::lock_guard lock(guard_->mutex);
                            runner_.Forget(resource.context);
                            Interrupt();
                            if (resource.context == followed_context_) followed_context_ = nullptr;
                          });
  selector_.WatchFunctionHandles(subscription);
  if (options_.mode != ReplayMode::kApplication) WatchRanges();
}

PassCounting::~PassCounting() {
  const std::lock_guard lock(guard_->mutex);
  guard_->is_stopped = true;
}

void PassCounting::WatchRanges() {
  const auto watcher = [this, guard = guard_, calls = calls_](bool begins) {
    if (calls.Get<ThreadState>().depth > 0) return;
    const std::lock_guard lock(guard->mutex);
    // A range may have begun in an earlier recording.
    if (guard->is_stopped || (!begins && range_depth_ == 0)) return;
    if ((begins ? range_depth_++ : --range_depth_) > 0) return;
    OutsideHandler([&] { schedule_->OnRange(begins); });
  };
  NvtxRecorder::Get().Watch(NvtxRecorder::Purpose::kSteps,
                            options_.step.empty() ? kMarkedStep : options_.step, watcher);
}

std::optional<Submission> PassCounting::Read(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  Submission submission{.context = call.context,
                        .correlation = parts_.cuda.correlations.Widen(call.correlationId)};
  if (const std::optional<GraphLaunch> graph = ReadGraphLaunch(id, call)) {
    if (captures_.IsCapturing(graph->stream)) return std::nullopt;
    // A graph that cannot be told from others must match none.
    submission.key = parts_.cuda.cupti.GetGraphExecId.Tolerate(graph->executable, &submission.graph)
                         ? Mix(0, submission.graph)
                         : Mix(1, submission.correlation);
    submission.kind = Submission::Kind::kGraph;
    return submission;
  }
  const std::optional<Launch> launch = ReadLaunch(id, call);
  if (!launch || captures_.IsCapturing(launch->stream)) return std::nullopt;
  const LaunchSelector::Decision decision = selector_.Consider(*launch);
  runner_.output().WriteCodeVariant(submission.correlation, decision.code_variant);
  submission.key = KeyOf(*launch, decision);
  submission.function = Mix(decision.symbol_hash, decision.code_variant);
  submission.launch = decision.launch;
  submission.symbol = decision.symbol;
  submission.is_chosen = decision.choice == LaunchSelector::Choice::kReplay;
  if (decision.waits_for_peers) submission.kind = Submission::Kind::kPeerKernel;
  return submission;
}

// Steps and ranges are followed in one context: the first to launch on a GPU that is wanted.
bool PassCounting::IsFollowed(CUcontext context) {
  if (options_.mode == ReplayMode::kApplication || context == followed_context_) return true;
  if (context == passed_over_context_) return false;
  uint32_t device = 0;
  if (!parts_.cuda.cupti.GetDeviceId.Tolerate(context, &device)) return false;
  const bool is_wanted = options_.devices.empty() || options_.devices.contains(device);
  if (is_wanted && followed_context_ == nullptr) {
    followed_context_ = context;
    return true;
  }
  passed_over_context_ = context;
  if (is_wanted) {
    runner_.output().ReportOnce(
        {notice::kKernelsLeftOut,
         "this replay mode measures one GPU of a process, the first to be used. Choose another "
         "with --devices, or use --sample-counters for all at once."});
  }
  return false;
}

void PassCounting::OnEnter(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  auto& state = calls_.Get<ThreadState>();
  if (state.depth++ > 0) return;
  std::unique_lock lock(guard_->mutex);
  if (guard_->is_stopped) return;
  bool is_held = false;
  if (parts_.is_paused) {
    Interrupt();
  } else if (const std::optional<Submission> launch = Read(id, call)) {
    is_held = IsFollowed(launch->context) && schedule_->OnLaunch(*launch);
    runner_.NoteLaunch();
  }
  if (is_held) {
    state.holds_lock = true;
    lock.release();
  } else {
    state.is_under_way = true;
    ++runner_.launches_under_way();
  }
}

void PassCounting::OnExit(const CUpti_CallbackData& call) {
  auto& state = calls_.Get<ThreadState>();
  // The depth is 0 for a call that began before the recording did.
  if (state.depth == 0 || --state.depth > 0) return;
  if (std::exchange(state.is_under_way, false)) --runner_.launches_under_way();
  if (!std::exchange(state.holds_lock, false)) return;
  const std::lock_guard lock(guard_->mutex, std::adopt_lock);
  schedule_->AfterLaunch(HasSucceeded(call));
}

void PassCounting::Interrupt() {
  runner_.Abandon();
  schedule_->OnInterruption();
}

bool PassCounting::Stop() {
  // exit() can come from inside a launch call, and a kernel can hang in a pass.
  is_stuck_ = calls_.Get<ThreadState>().holds_lock ||
              !guard_->mutex.try_lock_until(std::chrono::system_clock::now() + kPassPatience);
  if (is_stuck_) return false;
  const std::lock_guard lock(guard_->mutex, std::adopt_lock);
  guard_->is_stopped = true;
  OutsideHandler([&] {
    Interrupt();
    runner_.Release(IdleWatch::Effort::kWait);
  });
  return true;
}

std::vector<Notice> PassCounting::Conclude() {
  if (is_stuck_) {
    return {{notice::kCountersFailed,
             "the recording ended during a counter pass, which gave no counters."}};
  }
  const std::lock_guard lock(guard_->mutex);
  std::vector<Notice> notices = schedule_->Conclude();
  if (runner_.is_over_budget() && !notices.empty()) {
    return {{notice::kKernelsLeftOut, "--budget ran out before the last pass. Raise it."}};
  }
  if (options_.measures_groups()) return notices;
  if (const std::optional<Notice> empty = selector_.ExplainEmptySelection()) return {*empty};
  return notices;
}

}  // namespace klt::agent
