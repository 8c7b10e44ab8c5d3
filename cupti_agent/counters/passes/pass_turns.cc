#include "cupti_agent/counters/passes/pass_turns.h"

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

std::unique_ptr<PassSchedule> ScheduleFor(const RecordOptions& options, PassRunner& runner) {
  if (options.counters.reruns_program()) return std::make_unique<RerunPasses>(options, runner);
  if (options.counters.measures_groups()) {
    return std::make_unique<RepetitionPasses>(options, runner);
  }
  return std::make_unique<StepPasses>(options, runner);
}

}  // namespace

PassTurns::PassTurns(const RecordingParts& parts, const RecordOptions& options,
                     const PassRunner::Shared& shared)
    : parts_(parts),
      options_(options.counters),
      runner_(parts, options, shared),
      schedule_(ScheduleFor(options, runner_)) {
  Subscription& subscription = parts.subscription;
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
  if (options_.mode == ReplayMode::kStep || options_.measures_groups()) WatchRanges();
}

bool PassTurns::IsInOwnCall() { return is_outside_handler; }

PassTurns::~PassTurns() {
  const std::lock_guard lock(guard_->mutex);
  guard_->is_stopped = true;
}

void PassTurns::WatchRanges() {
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

// Steps and ranges are followed in one context: the first to launch on a GPU that is wanted.
bool PassTurns::IsFollowed(CUcontext context) {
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
  // The default mode replays the kernels of other GPUs.
  if (is_wanted && options_.mode != ReplayMode::kAuto) {
    runner_.output().ReportOnce(
        {notice::kKernelsLeftOut,
         "this replay mode measures one GPU of a process, the first to be used. Choose another "
         "with --devices, or use --sample-counters for all at once."});
  }
  return false;
}

void PassTurns::Enter(const std::function<std::optional<Submission>()>& read) {
  auto& state = calls_.Get<ThreadState>();
  if (state.depth++ > 0) return;
  std::unique_lock lock(guard_->mutex);
  if (guard_->is_stopped) return;
  bool is_held = false;
  if (parts_.is_paused) {
    Interrupt();
  } else if (const std::optional<Submission> launch = read()) {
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

void PassTurns::Exit(bool succeeded) {
  auto& state = calls_.Get<ThreadState>();
  // The depth is 0 for a call that began before the recording did.
  if (state.depth == 0 || --state.depth > 0) return;
  if (std::exchange(state.is_under_way, false)) --runner_.launches_under_way();
  if (!std::exchange(state.holds_lock, false)) return;
  const std::lock_guard lock(guard_->mutex, std::adopt_lock);
  schedule_->AfterLaunch(succeeded);
}

bool PassTurns::StepAside(const Submission& launch) {
  const std::lock_guard lock(guard_->mutex);
  Submission apart = launch;
  apart.KeepOutOfPasses();
  if (!guard_->is_stopped && IsFollowed(launch.context)) schedule_->OnLaunch(apart);
  if (runner_.is_open()) Interrupt();
  return runner_.Release(IdleWatch::Effort::kWait);
}

void PassTurns::NoteMeasured(uint64_t key) {
  const std::lock_guard lock(guard_->mutex);
  schedule_->NoteMeasured(key);
}

bool PassTurns::HasMeasured(uint64_t key) {
  const std::lock_guard lock(guard_->mutex);
  return schedule_->HasMeasured(key);
}

bool PassTurns::HasMeasuredAny() {
  const std::lock_guard lock(guard_->mutex);
  return schedule_->HasMeasuredAny();
}

void PassTurns::Interrupt() {
  runner_.Abandon();
  schedule_->OnInterruption();
}

bool PassTurns::Stop() {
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

std::vector<Notice> PassTurns::Conclude() {
  if (is_stuck_) {
    return {{notice::kCountersFailed,
             "the recording ended during a counter pass, which gave no counters."}};
  }
  const std::lock_guard lock(guard_->mutex);
  std::vector<Notice> notices = schedule_->Conclude();
  if (runner_.is_over_budget() && !notices.empty()) {
    return {{notice::kKernelsLeftOut, "--budget ran out before the last pass. Raise it."}};
  }
  return notices;
}

}  // namespace klt::agent
