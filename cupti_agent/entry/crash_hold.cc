#include "cupti_agent/entry/crash_hold.h"

#include <poll.h>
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

// By the remainder of a thread's id, since a signal handler can take no lock. Only the pages in use
// take memory.
std::array<LastCall, 32'768> last_calls;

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

// A full pipe must not turn the crash into a hang.
void TellOfCrash() {
  static constinit std::atomic_flag has_told;
  pollfd stream{.fd = STDERR_FILENO, .events = POLLOUT, .revents = 0};
  if (has_told.test_and_set() || poll(&stream, 1, 0) != 1) return;
  WriteToStderr(
      "kernelight: a thread crashed while the program was exiting, and was paused so that the exit "
      "could finish. Join the threads that use CUDA before the program ends.\n");
}

void OnCrash(int signal) {
  if (getpid() == exiting_process && IsHeld(CurrentThreadId())) {
    TellOfCrash();
    sleep(kHoldSeconds);
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);  // It arrives on return, at the instruction that faulted.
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
  action.sa_handler = OnCrash;
  action.sa_flags = SA_ONSTACK;  // The thread's own stack may be full.
  sigfillset(&action.sa_mask);
  sigaction(SIGSEGV, &action, nullptr);
}

}  // namespace klt::agent
