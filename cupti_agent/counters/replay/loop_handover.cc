#include "cupti_agent/counters/replay/loop_handover.h"

#include <algorithm>
#include <utility>

#include "cupti_agent/counters/selection/launch_origin.h"
#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

constexpr uint64_t kMostOwnReplays = 64;
constexpr int64_t kMostFrameworkReplayNs = 2'000'000'000;
// A model's weights take one copy or one launch each before its first step.
constexpr uint64_t kSignsOfModel = 32;

}  // namespace

bool LoopHandover::Suits(const RecordOptions& options) {
  const CounterOptions& counters = options.counters;
  return ReplaysInSeries(counters) && counters.kernel_filter.empty() && !counters.kernel_id &&
         !counters.launch_count && counters.picks.empty() && !counters.budget_ns &&
         counters.nvtx_includes.empty() && !options.windows.has_range();
}

LoopHandover::LoopHandover(const RecordingParts& parts, const RecordOptions& options,
                           const CaptureWatch& captures, KernelReplayer& replayer)
    : quiet_(options.quiet),
      replayer_(replayer),
      copy_calls_(parts.cuda.driver_calls.StartingWith({"cuMemcpyHtoD"})),
      waiting_calls_(parts.cuda.driver_calls.StartingWith(
          {"cuStreamWaitValue", "cuStreamBatchMemOp", "cuWaitExternal", "cuLaunchHostFunc",
           "cuStreamAddCallback"})),
      turns_(parts, options,
             {captures, replayer.output(), [&replayer] { return replayer.YieldCounters(); }}) {}

LoopHandover::Function& LoopHandover::NoteLaunchOf(const Submission& kernel) {
  Function& function = functions_[kernel.function];
  if (++function.launches == 1) {
    function.is_frameworks = IsGeneratedKernel(kernel.symbol) || IsLaunchedByFramework();
    function.initialises = function.is_frameworks && IsInitialisingKernel(kernel.symbol);
  } else if (function.launches == 2 && !function.is_frameworks) {
    // Its code is loaded only by its first launch, and no pass holds that one.
    function.may_wait = replayer_.MayWait(kernel.symbol);
  }
  // Triton's autotuner fills a buffer before each of its launches.
  if (signs_of_model_ < kSignsOfModel && function.is_frameworks && !IsFillKernel(kernel.symbol)) {
    ++signs_of_model_;
  }
  return function;
}

bool LoopHandover::IsWorthReplaying(const Function& function, const Submission& kernel) {
  if (const std::optional<int64_t> before = std::exchange(replay_ns_before_, std::nullopt)) {
    framework_replay_ns_ += replayer_.replay_ns() - *before;
  }
  if (function.initialises) return false;
  if (!function.is_frameworks) {
    if (own_replays_.size() < kMostOwnReplays) own_replays_.insert(kernel.key);
    return function.may_wait || own_replays_.contains(kernel.key);
  }
  // Memory that is older than the recording is never restored.
  if (signs_of_model_ >= kSignsOfModel || framework_replay_ns_ >= kMostFrameworkReplayNs ||
      !replayer_.idle().HasSeenStartOf(kernel.context)) {
    return false;
  }
  replay_ns_before_ = replayer_.replay_ns();
  return true;
}

Submission LoopHandover::Screen(Submission kernel) {
  const std::lock_guard lock(mutex_);
  const Function& function = NoteLaunchOf(kernel);
  kernel.is_chosen = kernel.is_chosen && !IsWorthReplaying(function, kernel);
  if (kernel.is_chosen && !function.initialises && !is_engaged_.exchange(true) && !quiet_) {
    Say("counters will come from the program's loop, which needs to go on for about 15 steps");
  }
  if (function.may_wait) kernel.KeepOutOfPasses();
  return kernel;
}

std::optional<Submission> LoopHandover::Screen(CUpti_CallbackId id, CUcontext context) {
  if (std::ranges::count(copy_calls_, id) > 0) ++signs_of_model_;
  if (std::ranges::count(waiting_calls_, id) == 0) return std::nullopt;
  return Submission{.context = context, .key = Mix(2, id), .kind = Submission::Kind::kPeerKernel};
}

void LoopHandover::Enter(const std::optional<Submission>& work) {
  if (is_engaged_) turns_.Enter([&] { return work; });
}

std::vector<Notice> LoopHandover::Conclude() {
  return is_engaged_ ? turns_.Conclude() : std::vector<Notice>();
}

}  // namespace klt::agent
