// Asking the dormant agents of a running job to start or stop.
#pragma once

#include <absl/status/statusor.h>
#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

namespace klt::viewer {

struct AgentAnswer {
  pid_t pid = 0;
  bool has_obeyed = false;
  std::string state{};   // control::kRecording or control::kDormant, if it has.
  std::string detail{};  // Then the trace's path; otherwise the cause and the fix.
};

// Sends one of control_socket.h's requests to the process and to all its descendants, so that a
// launcher's pid stands for its job. Fails if none of them listens.
absl::StatusOr<std::vector<AgentAnswer>> AskJob(pid_t pid, std::string_view request);

}  // namespace klt::viewer
