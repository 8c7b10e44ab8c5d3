#include "cupti_agent/entry/crash_hold.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>

#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

constexpr int64_t kLatelyNs = 1'000'000'000;
constexpr unsigned kHoldSeconds = 5;

struct LastCall {
  std::atomic<uint32_t> thread;
  std::atomic<int64_t> time_ns;
};

// By the remainder of a thread's id, since a signal handler can take no lock.
std::array<LastCall, 1024> last_calls;

// Set before the handler is.
CrashHold active_hold;
pid_t exiting_process = 0;

bool IsHeld(uint32_t thread) {
  const LastCall& last = last_calls[thread % last_calls.size()];
  return thread != active_hold.exiting_thread &&
         (active_hold.holds_every_thread ||
          (last.thread == thread && last.time_ns >= active_hold.exit_began_ns - kLatelyNs));
}

bool IsAlive(uint32_t thread) { return syscall(SYS_tgkill, exiting_process, thread, 0) == 0; }

void OnCrash(int signal, siginfo_t* info, void* /*context*/) {
  const bool was_sent = info->si_code <= 0;
  if (!was_sent && getpid() == exiting_process && IsHeld(CurrentThreadId())) {
    if (static constinit std::atomic_flag has_told; !has_told.test_and_set()) {
      WriteToStderr(
          "kernelight: a thread crashed while the program was exiting, and was paused so that the "
          "exit could finish. Join the threads that use CUDA before the program ends.\n");
    }
    sleep(kHoldSeconds);
  }
  std::signal(signal, SIG_DFL);
  // An instruction faults again on return, but a signal that was sent would be lost.
  if (was_sent) std::raise(signal);
}

}  // namespace

void NoteCallOfThread(uint32_t thread, int64_t time_ns) {
  LastCall& last = last_calls[thread % last_calls.size()];
  last.thread.store(thread, std::memory_order_relaxed);
  last.time_ns.store(time_ns, std::memory_order_relaxed);
}

void HoldCrashingThreads(CrashHold hold) noexcept {
  struct sigaction action {};
  sigaction(SIGSEGV, nullptr, &action);
  if (action.sa_handler != SIG_DFL) return;
  active_hold = hold;
  exiting_process = getpid();
  const auto is_at_risk = [](const LastCall& each) {
    return IsHeld(each.thread) && IsAlive(each.thread);
  };
  if (!hold.holds_every_thread && std::ranges::none_of(last_calls, is_at_risk)) return;
  action.sa_sigaction = OnCrash;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;  // The thread's own stack may be full.
  sigfillset(&action.sa_mask);
  sigaction(SIGSEGV, &action, nullptr);
}

}  // namespace klt::agent
