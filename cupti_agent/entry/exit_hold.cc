#include "cupti_agent/entry/exit_hold.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <limits>
#include <thread>

#include "cupti_agent/cupti/call_selection.h"
#include "cupti_agent/cupti/cuda_access.h"
#include "cupti_agent/cupti/subscription.h"
#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kLongestHold{2000};
// Idle threads are left alone, since the program may wake them to clean up.
constexpr milliseconds kWaitForFirstThread{20};
constexpr milliseconds kWaitForNextThread{50};
// A thread that made a call so shortly before the exit counts as at work.
constexpr int64_t kLatelyNs = 100'000'000;

// A forked child has another pid, and must not call CUPTI.
std::atomic<pid_t> attached_process = 0;
std::atomic<int> held_calls = 0;

std::atomic<uint32_t> exiting_thread_id = 0;
std::atomic<int64_t> at_work_from_ns = std::numeric_limits<int64_t>::max();
std::atomic<bool> has_recorded_busy_thread = false;

bool IsAlive(uint32_t thread) { return syscall(SYS_tgkill, getpid(), thread, 0) == 0; }

void HoldBusyThreads() {
  const CudaAccess cuda;
  auto& subscription = *new Subscription(cuda.cupti);  // Leaked: the held threads are inside it.
  const auto release = std::chrono::steady_clock::now() + kLongestHold;
  subscription.OnDriverCalls(SelectedDriverCalls(cuda.driver_calls),
                             [release](CUpti_CallbackId, const CUpti_CallbackData& call) {
                               if (call.callbackSite != CUPTI_API_ENTER) return;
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

struct sigaction programs_action;

void OnCrashDuringExit(int signal, siginfo_t* info, void* /*context*/) {
  const bool was_sent = info->si_code <= 0;
  if (!was_sent && CurrentThreadId() != exiting_thread_id) sleep(5);
  sigaction(signal, &programs_action, nullptr);
  // An instruction faults again on return, but a signal that was sent would be lost.
  if (was_sent) raise(signal);
}

void HoldCrashingThreads() {
  static std::atomic<bool> is_installed = false;
  if (is_installed.exchange(true)) return;
  struct sigaction action {};
  action.sa_sigaction = OnCrashDuringExit;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;  // The thread's own stack may be full.
  sigfillset(&action.sa_mask);
  sigaction(SIGSEGV, &action, &programs_action);
}

}  // namespace

void NoteCuptiAttached(bool is_attached) { attached_process = is_attached ? getpid() : 0; }

bool IsCuptiAttached() { return attached_process == getpid(); }

void NoteExitBegins(uint32_t exiting_thread) {
  exiting_thread_id = exiting_thread;
  at_work_from_ns = NowNs() - kLatelyNs;
}

void NoteRecordedCall(uint32_t thread, int64_t end_ns) {
  if (end_ns < at_work_from_ns || thread == exiting_thread_id || has_recorded_busy_thread) return;
  has_recorded_busy_thread = IsAlive(thread);
}

void HoldBusyThreadsAtExit(bool is_cupti_attaching) noexcept {
  if (attached_process.exchange(0) != getpid()) {
    if (is_cupti_attaching) HoldCrashingThreads();
    return;
  }
  try {
    HoldBusyThreads();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the slot is taken, and the trace is safe.
  }
  if (has_recorded_busy_thread || held_calls > 0) HoldCrashingThreads();
}

}  // namespace klt::agent
