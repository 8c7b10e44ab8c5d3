#include "cupti_agent/entry/exit_order.h"

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <utility>

#include "cupti_agent/entry/agent.h"
#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

// A thread's ordinary end looks like a call of exit, and each renewal keeps 32 bytes.
constexpr uint64_t kMostRenewalsByOtherThreads = 100'000;

constinit std::mutex renewal_mutex;
std::atomic<bool> renews_at_exit = false;
std::atomic<uint64_t> renewals_by_other_threads = 0;

// exit destroys its thread's thread_local objects before it runs any handler.
struct ExitWatch {
  ~ExitWatch() {
    if (!renews_at_exit) return;
    if (std::cmp_equal(CurrentThreadId(), getpid()) ||
        renewals_by_other_threads++ < kMostRenewalsByOtherThreads) {
      RenewExitHandler();
    }
  }
};

}  // namespace

void RenewExitHandler() {
  const std::lock_guard lock(renewal_mutex);
  std::atexit([] { Guarded([] { Agent::Get().OnExit(); }); });
}

std::mutex& ExitHandlerMutex() { return renewal_mutex; }

void RenewExitHandlerAtExit() { renews_at_exit = true; }

void WatchThisThreadsExit() { [[maybe_unused]] thread_local const ExitWatch watch; }

}  // namespace klt::agent
