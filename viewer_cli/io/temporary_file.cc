#include "viewer_cli/io/temporary_file.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <utility>

namespace klt::viewer {
namespace {

std::atomic<const RemovalAtSignal*> innermost = nullptr;

}  // namespace

RemovalAtSignal::RemovalAtSignal(std::string path) : path_(std::move(path)), outer_(innermost) {
  innermost = this;
  std::signal(SIGXFSZ, SIG_IGN);
  for (const int signal :
       {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGALRM, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU}) {
    // One that is ignored, as under nohup, stays so.
    struct sigaction action {};
    if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_DFL) {
      std::signal(signal, RemoveAllAndEnd);
    }
  }
}

RemovalAtSignal::~RemovalAtSignal() { innermost = outer_; }

void RemovalAtSignal::RemoveAll() {
  for (const RemovalAtSignal* each = innermost; each != nullptr; each = each->outer_) {
    unlink(each->path_.c_str());
  }
}

void RemovalAtSignal::RemoveAllAndEnd(int signal) {
  RemoveAll();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

TemporaryFile::~TemporaryFile() { unlink(path().c_str()); }

}  // namespace klt::viewer
