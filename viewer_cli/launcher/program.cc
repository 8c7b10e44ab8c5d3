#include "viewer_cli/launcher/program.h"

#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "common/options/record_options.h"
#include "common/options/secrets.h"
#include "common/run/ranks.h"
#include "viewer_cli/launcher/signals.h"

namespace klt::viewer {
namespace {

namespace fs = std::filesystem;

constexpr const char* kAgentName = "libkernelight.so";

std::vector<char*> NullTerminated(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> EnvironmentWith(const std::map<std::string, std::string>& variables) {
  std::vector<std::string> entries = Environment();
  std::erase_if(entries, [&](const std::string& entry) {
    return variables.contains(entry.substr(0, entry.find('=')));
  });
  for (const auto& [name, value] : variables) entries.push_back(absl::StrCat(name, "=", value));
  return entries;
}

absl::Status CannotRun(const std::string& program, int error) {
  std::error_code ignored;
  const bool is_here = program.find('/') == std::string::npos && fs::exists(program, ignored);
  const std::string fix =
      error != ENOENT ? "Check that it is an executable file; run a script through its interpreter."
      : is_here       ? "It is not on PATH; write ./" + program
                      : "Check its name and path.";
  return absl::NotFoundError(
      absl::StrCat("cannot run '", MaskSecrets(program), "': ", std::strerror(error), ". ", fix));
}

// A terminal signals its whole foreground group, with one exception: when it closes, it tells only
// the leader of its session, which without us would have been the program.
void PassOn(const siginfo_t& info, pid_t program) {
  const int signal = info.si_signo;
  const bool is_from_terminal =
      info.si_code == SI_KERNEL && (signal == SIGINT || signal == SIGQUIT || signal == SIGHUP);
  const bool is_for_leader = is_from_terminal && signal == SIGHUP && getsid(0) == getpid();
  if (is_from_terminal && !is_for_leader && getpgid(program) == getpgrp()) return;
  kill(program, signal);
  if (is_for_leader) kill(program, SIGCONT);
}

bool AsksToEnd(int signal) {
  return (signal == SIGHUP || signal == SIGINT || signal == SIGQUIT || signal == SIGTERM) &&
         !WasIgnoredAtStart(signal);
}

ProgramEnd WaitPassingSignals(pid_t child, const sigset_t& signals) {
  bool was_asked_to_end = false;
  const auto take_signal = [&](int patience_ns) {
    const timespec patience{.tv_sec = 0, .tv_nsec = patience_ns};
    siginfo_t info{};
    const int signal = sigtimedwait(&signals, &info, &patience);
    was_asked_to_end |= AsksToEnd(signal);
    if (signal > 0 && signal != SIGCHLD && child != 0) PassOn(info, child);
    return signal > 0;
  };
  int status = 0;
  // The timeout covers a SIGCHLD taken by a thread of the CUDA driver.
  while (waitpid(child, &status, WNOHANG) != child) take_signal(100'000'000);
  child = 0;
  while (take_signal(0)) {
  }
  return {.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          .was_interrupted = was_asked_to_end || !WIFEXITED(status)};
}

// posix_spawn cannot hand an ignored SIGCHLD down, and leaves two signals of glibc's ignored.
absl::StatusOr<pid_t> Start(std::vector<std::string> command,
                            std::vector<std::string> environment) {
  const std::vector<char*> arguments = NullTerminated(command);
  const std::vector<char*> variables = NullTerminated(environment);
  std::array<int, 2> failure_pipe{};  // It closes unwritten if the program starts.
  if (pipe2(failure_pipe.data(), O_CLOEXEC) != 0) return CannotRun(command.front(), errno);
  const pid_t child = fork();
  if (child == 0) {
    RestoreSignalsOfStart();
    execvpe(arguments.front(), arguments.data(), variables.data());
    [[maybe_unused]] const ssize_t ignored = write(failure_pipe[1], &errno, sizeof errno);
    _exit(EXIT_FAILURE);
  }
  int error = child < 0 ? errno : 0;
  close(failure_pipe[1]);
  if (read(failure_pipe[0], &error, sizeof error) > 0) waitpid(child, nullptr, 0);
  close(failure_pipe[0]);
  if (error != 0) return CannotRun(command.front(), error);
  return child;
}

}  // namespace

absl::StatusOr<std::string> FindAgent() {
  std::error_code error;
  const fs::path folder = fs::read_symlink("/proc/self/exe", error).parent_path();
  const fs::path installed = folder.parent_path() / "lib" / kAgentName;
  for (const fs::path& candidate : {installed, folder / kAgentName}) {
    if (fs::exists(candidate, error)) return candidate.string();
  }
  return absl::NotFoundError(absl::StrCat(
      "the agent ", installed.string(),
      " is missing. Keep bin/ and lib/ together; building it needs the CUDA toolkit."));
}

absl::Status CheckNoOtherInjection() {
  const char* library = std::getenv(kCudaInjectionVariable);
  if (library == nullptr || *library == '\0' || fs::path(library).filename() == kAgentName) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(OtherInjectionMessage(library));
}

absl::StatusOr<ProgramEnd> RunProgram(const std::vector<std::string>& command,
                                      const std::map<std::string, std::string>& variables) {
  const sigset_t signals = HoldSignalsForProgram();
  sigset_t early;
  sigpending(&early);
  const absl::StatusOr<pid_t> child = Start(command, EnvironmentWith(variables));
  if (!child.ok()) return child.status();
  // The program was not yet there for the terminal to signal.
  if (sigismember(&early, SIGINT) == 1) kill(*child, SIGINT);
  return WaitPassingSignals(*child, signals);
}

}  // namespace klt::viewer
