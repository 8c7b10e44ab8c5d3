#include "viewer_cli/launcher/signals.h"

#include <initializer_list>

namespace klt::viewer {
namespace {

struct Inherited {
  sigset_t blocked{};
  sigset_t ignored{};
};

Inherited ReadSignals() {
  Inherited now;
  pthread_sigmask(SIG_BLOCK, nullptr, &now.blocked);
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action {};
    if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN) {
      sigaddset(&now.ignored, signal);
    }
  }
  return now;
}

// Before main, and so before CUDA's libraries are loaded.
const Inherited kAtStart = ReadSignals();

}  // namespace

void OutliveFailedWrites() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

sigset_t HoldSignalsForProgram() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGALRM,
                           SIGTERM, SIGXCPU, SIGVTALRM, SIGPROF, SIGIO, SIGPWR}) {
    sigaddset(&signals, signal);
  }
  for (int signal = SIGRTMIN; signal <= SIGRTMAX; ++signal) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, there would be no status to wait for.
  return signals;
}

bool WasIgnoredAtStart(int signal) { return sigismember(&kAtStart.ignored, signal) == 1; }

void RestoreSignalsOfStart() {
  for (int signal = 1; signal < NSIG; ++signal) {
    std::signal(signal, WasIgnoredAtStart(signal) ? SIG_IGN : SIG_DFL);
  }
  pthread_sigmask(SIG_SETMASK, &kAtStart.blocked, nullptr);
}

}  // namespace klt::viewer
