#include "viewer_cli/launcher/program.h"

#include <absl/strings/str_cat.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>

#include "proto/ranks.h"
#include "proto/record_options.h"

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
      absl::StrCat("cannot run '", program, "': ", std::strerror(error), ". ", fix));
}

// `signals` are blocked, and stay so: a second Ctrl-C must not cut the joining of the trace short.
ProgramEnd WaitPassingSignals(pid_t child, const sigset_t& signals) {
  bool was_asked_to_end = false;
  const auto pass_on = [&](int patience_ns) {
    const timespec patience{.tv_sec = 0, .tv_nsec = patience_ns};
    siginfo_t info{};
    const int signal = sigtimedwait(&signals, &info, &patience);
    if (signal <= 0 || signal == SIGCHLD) return signal > 0;
    was_asked_to_end |= signal != SIGUSR1 && signal != SIGUSR2;
    // The terminal signals the whole process group, so the program has had its Ctrl-C already.
    if (child != 0 && info.si_code != SI_KERNEL) kill(child, signal);
    return true;
  };
  int status = 0;
  // The timeout covers a SIGCHLD taken by a thread of the CUDA driver.
  while (waitpid(child, &status, WNOHANG) != child) pass_on(100'000'000);
  child = 0;
  while (pass_on(0)) {
  }
  return {.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          .was_interrupted = was_asked_to_end || !WIFEXITED(status)};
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
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2}) {
    sigaddset(&signals, signal);
  }
  std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, there would be no status to wait for.
  // From before the first run.
  static const sigset_t original = [&] {
    sigset_t before;
    pthread_sigmask(SIG_BLOCK, &signals, &before);
    return before;
  }();

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &original);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  std::vector<std::string> arguments = command;
  std::vector<std::string> environment = EnvironmentWith(variables);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, command.front().c_str(), nullptr, &attributes,
                   NullTerminated(arguments).data(), NullTerminated(environment).data());
  posix_spawnattr_destroy(&attributes);
  if (error != 0) return CannotRun(command.front(), error);
  return WaitPassingSignals(child, signals);
}

}  // namespace klt::viewer
