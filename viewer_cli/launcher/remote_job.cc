#include "viewer_cli/launcher/remote_job.h"

#include <absl/strings/str_cat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <map>
#include <thread>

#include "common/base/text.h"
#include "common/run/control_socket.h"
#include "common/run/process_state.h"
#include "common/run/trace_paths.h"

namespace klt::viewer {
namespace {

namespace fs = std::filesystem;

// After a stop, an agent waits up to 10 seconds for running GPU work.
constexpr std::chrono::seconds kPatience{20};

std::vector<pid_t> WithDescendants(pid_t root) {
  std::multimap<pid_t, pid_t> children;
  std::error_code error;
  for (fs::directory_iterator entry("/proc", error), end; !error && entry != end;
       entry.increment(error)) {
    const auto pid = static_cast<pid_t>(ParseCount(entry->path().filename().string()).value_or(0));
    if (const auto state = StateOfProcess(pid)) children.emplace(state->parent, pid);
  }
  std::vector<pid_t> family = {root};
  for (size_t i = 0; i < family.size(); ++i) {
    while (const auto child = children.extract(family[i])) family.push_back(child.mapped());
  }
  return family;
}

AgentAnswer AnswerOf(const ControlSocket::Message& message) {
  const std::string word = message.text.substr(0, message.text.find('\n'));
  return {.pid = message.sender_pid,
          .has_obeyed = word != control::kRefused,
          .state = word,
          .detail = message.text.substr(std::min(word.size() + 1, message.text.size()))};
}

}  // namespace

absl::StatusOr<std::vector<AgentAnswer>> AskJob(pid_t pid, std::string_view request) {
  if (!StateOfProcess(pid)) {
    return absl::NotFoundError(
        absl::StrCat("there is no process ", pid, ". Run ctl on the job's own host."));
  }
  ControlSocket socket;
  if (const int error = socket.Listen("kernelight/ctl/" + Hex(RandomId()))) {
    return absl::UnavailableError(absl::StrCat("cannot make a socket: ", std::strerror(error)));
  }
  std::vector<AgentAnswer> answers;
  std::vector<pid_t> awaited;
  const auto give_up_on = [&](pid_t process, const char* reason) {
    answers.push_back({.pid = process, .detail = reason});
  };
  // A socket queues ten datagrams, and a job may have more ranks than that.
  const auto collect = [&] {
    while (const std::optional<ControlSocket::Message> message = socket.Receive()) {
      if (std::erase(awaited, message->sender_pid) > 0) answers.push_back(AnswerOf(*message));
    }
  };
  for (const pid_t process : WithDescendants(pid)) {
    const int error = socket.Send(control::AddressOf(process), request);
    if (error == 0 || error == EAGAIN) awaited.push_back(process);
    collect();
  }
  if (awaited.empty() && answers.empty()) {
    return absl::NotFoundError(absl::StrCat(
        "no dormant agent listens in process ", pid,
        " or its children. Start the job with `kernelight record --dormant`, and wait until it has "
        "first used CUDA or NVTX."));
  }
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!awaited.empty() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    std::vector<pid_t> ended;
    std::copy_if(awaited.begin(), awaited.end(), std::back_inserter(ended),
                 [](pid_t process) { return !StateOfProcess(process); });
    collect();
    for (const pid_t process : ended) {
      if (std::erase(awaited, process) > 0) give_up_on(process, "it ended before it answered.");
    }
  }
  for (const pid_t process : awaited) {
    give_up_on(process, "it does not answer. It may be suspended, or its disk may have stalled.");
  }
  std::sort(answers.begin(), answers.end(),
            [](const AgentAnswer& a, const AgentAnswer& b) { return a.pid < b.pid; });
  return answers;
}

}  // namespace klt::viewer
