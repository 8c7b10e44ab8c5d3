#include "cupti_agent/entry/exit_hold.h"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "cupti_agent/cupti/call_selection.h"
#include "cupti_agent/cupti/cuda_access.h"
#include "cupti_agent/cupti/subscription.h"
#include "cupti_agent/entry/crash_hold.h"
#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kLongestHold{2000};
// Idle threads are left alone, since the program may wake them to clean up.
constexpr milliseconds kWaitForFirstThread{20};
constexpr milliseconds kWaitForNextThread{50};

// A forked child has another pid, and must not call CUPTI.
std::atomic<pid_t> attached_process = 0;
std::atomic<int> held_calls = 0;

void HoldBusyThreads() {
  const CudaAccess cuda;
  auto& subscription = *new Subscription(cuda.cupti);  // Leaked: the held threads are inside it.
  const auto release = std::chrono::steady_clock::now() + kLongestHold;
  subscription.OnDriverCalls(SelectedDriverCalls(cuda.driver_calls),
                             [release](CUpti_CallbackId, const CUpti_CallbackData& call) {
                               if (call.callbackSite != CUPTI_API_ENTER) return;
                               NoteCallOfThread(CurrentThreadId(), NowNs());
                               if (std::chrono::steady_clock::now() < release) ++held_calls;
                               std::this_thread::sleep_until(release);
                             });
  subscription.Activate(Subscription::Urgency::kAtOnce);
  std::this_thread::sleep_for(kWaitForFirstThread);
  for (int seen = 0; seen != held_calls;) {
    seen = held_calls;
    std::this_thread::sleep_for(kWaitForNextThread);
  }
  subscription.Unsubscribe();
}

}  // namespace

void NoteCuptiAttached(bool is_attached) { attached_process = is_attached ? getpid() : 0; }

bool IsCuptiAttached() { return attached_process == getpid(); }

void HoldBusyThreadsAtExit() noexcept {
  if (attached_process.exchange(0) != getpid()) return;
  try {
    HoldBusyThreads();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the slot is taken, and the trace is safe.
  }
}

}  // namespace klt::agent
