#include <climits>
#include <filesystem>
#include <iostream>
#include <memory>

#include "common/base/text.h"
#include "common/run/control_socket.h"
#include "common/run/trace_paths.h"
#include "viewer_cli/commands/reading.h"
#include "viewer_cli/launcher/remote_job.h"

namespace klt::viewer {
namespace {

// Reading commands find a trace's parts by its name, unless an older file of that name is there.
std::string NameToRead(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(TraceOfPart(path), ignored) ? path : TraceOfPart(path);
}

bool Ask(pid_t job, const std::string& request) {
  const absl::StatusOr<std::vector<AgentAnswer>> answers = AskJob(job, request);
  if (!answers.ok()) {
    Say(std::string(answers.status().message()));
    return false;
  }
  bool have_obeyed = true;
  for (const AgentAnswer& answer : *answers) {
    const std::string process = "process " + std::to_string(answer.pid);
    if (answer.has_obeyed) {
      std::cout << process << " is " << Printable(answer.state) << "; its trace is "
                << Printable(NameToRead(answer.detail)) << '\n';
    } else {
      Say("cannot control " + process + ": " + answer.detail);
      have_obeyed = false;
    }
  }
  return have_obeyed;
}

Outcome Run(const std::vector<std::string>& words) {
  if (words.size() < 2 ||
      (words[0] != control::kStart && words[0] != control::kStop && words[0] != control::kStatus)) {
    return absl::InvalidArgumentError(
        "say start, stop or status, and name a process, as in: kernelight ctl start 4242");
  }
  std::vector<pid_t> jobs;
  for (size_t i = 1; i < words.size(); ++i) {
    const std::optional<uint64_t> pid = ParseCount(words[i]);
    if (!pid || *pid == 0 || *pid > INT_MAX) {
      return absl::InvalidArgumentError("'" + words[i] + "' is not a process id; `ps` lists them.");
    }
    jobs.push_back(static_cast<pid_t>(*pid));
  }
  int status = 0;
  for (const pid_t job : jobs) {
    if (!Ask(job, words[0])) status = kExitFailure;
  }
  return status;
}

}  // namespace

Command CtlCommand() {
  const auto words = std::make_shared<std::vector<std::string>>();
  return {
      .name = "ctl",
      .usage = "start|stop|status PID...",
      .summary = "Start or stop the recording of a job that runs with --dormant",
      .flags = {{"PID", "", "One of your own processes; its children are included", words.get()}},
      .examples = {"ctl start 4242", "ctl stop 4242"},
      .run = [words] { return Run(*words); }};
}

}  // namespace klt::viewer
