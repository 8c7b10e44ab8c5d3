#include "cupti_agent/counters/idle_watch.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

// With the second that other threads get to leave their calls, a launch is held for 9 at most.
constexpr int64_t kPatienceForEarlierWorkNs = 3'000'000'000;
constexpr int64_t kPatienceForLaunchNs = 5'000'000'000;
constexpr int64_t kLeastPatienceNs = 1'000'000;
// An idle GPU takes some microseconds to say so.
constexpr int64_t kGlanceNs = 20'000;
constexpr int64_t kSpinNs = 2'000'000;

}  // namespace

InContext::InContext(const DriverLibrary& driver, CUcontext context)
    : driver_(driver), context_(context) {
  driver_.CtxGetCurrent(&previous_);
  if (previous_ != context_) driver_.CtxSetCurrent(context_);
}

InContext::~InContext() {
  if (previous_ != context_) driver_.CtxSetCurrent(previous_);
}

void Patience::Note(bool has_succeeded) {
  ns_ = std::clamp(has_succeeded ? ns_ * 2 : ns_ / 4, kLeastPatienceNs, most_ns_);
}

IdleWatch::IdleWatch(const DriverLibrary& driver, Subscription& subscription)
    : driver_(driver),
      for_earlier_work_(kPatienceForEarlierWorkNs),
      for_launch_(kPatienceForLaunchNs) {
  subscription.OnResource(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, [this](const auto& resource) {
    const std::lock_guard lock(mutex_);
    contexts_.insert(resource.context);
  });
  subscription.OnResource(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, [this](const auto& ending) {
    const std::lock_guard lock(mutex_);
    contexts_.erase(ending.context);
  });
}

bool IdleWatch::HasSeenStartOf(CUcontext context) {
  const std::lock_guard lock(mutex_);
  return contexts_.contains(context);
}

IdleWatch::State IdleWatch::WaitForEarlierWork(CUcontext context, Others others) {
  const int64_t deadline_ns = NowNs() + for_earlier_work_.ns();
  std::unique_lock lock(mutex_);
  const std::set<CUcontext> contexts =
      others == Others::kAwaited ? contexts_ : std::set<CUcontext>();
  lock.unlock();
  const bool is_other_busy = std::any_of(contexts.begin(), contexts.end(), [&](CUcontext other) {
    return other != context && Wait(other, deadline_ns) == State::kBusy;
  });
  const State state = is_other_busy ? State::kBusy : Wait(context, deadline_ns);
  for_earlier_work_.Note(state != State::kBusy);
  return state;
}

IdleWatch::State IdleWatch::WaitForLaunch(CUcontext context) {
  const State state = Wait(context, NowNs() + for_launch_.ns());
  for_launch_.Note(state != State::kBusy);
  return state;
}

IdleWatch::State IdleWatch::Look(CUcontext context) const {
  return Wait(context, NowNs() + kGlanceNs);
}

IdleWatch::State IdleWatch::Wait(CUcontext context, int64_t deadline_ns) const {
  const InContext in_context(driver_, context);
  CUevent event = nullptr;
  CUresult result = driver_.EventCreate(&event, CU_EVENT_DISABLE_TIMING);
  if (result != CUDA_SUCCESS) return State::kFaulted;
  result = driver_.CtxRecordEvent(context, event);
  if (result == CUDA_SUCCESS) {
    const int64_t spin_end_ns = NowNs() + kSpinNs;
    while ((result = driver_.EventQuery(event)) == CUDA_ERROR_NOT_READY && NowNs() < deadline_ns) {
      if (NowNs() > spin_end_ns) std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  }
  driver_.EventDestroy_v2(event);
  if (result == CUDA_ERROR_NOT_READY) return State::kBusy;
  return result == CUDA_SUCCESS ? State::kIdle : State::kFaulted;
}

}  // namespace klt::agent
