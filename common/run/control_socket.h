// How `kernelight ctl` talks to a dormant agent: one datagram each way, over sockets in Linux's
// abstract namespace. Those leave no file behind and have no permissions, so each side checks the
// sender, whom the kernel names.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "common/base/private_descriptor.h"

namespace klt {

namespace control {

inline constexpr std::string_view kStart = "start";
inline constexpr std::string_view kStop = "stop";
inline constexpr std::string_view kStatus = "status";

// An answer is one of these, a line break, and then the trace's path or the reason for a refusal.
inline constexpr std::string_view kRecording = "recording";
inline constexpr std::string_view kDormant = "dormant";
inline constexpr std::string_view kRefused = "refused";

// Of the agent in that process.
std::string AddressOf(pid_t pid);

}  // namespace control

class ControlSocket {
 public:
  struct Message {
    std::string text;
    std::string sender_address;
    pid_t sender_pid;
    uid_t sender_user;
  };

  // Both return 0 or an errno value. Sending gives ECONNREFUSED where nobody listens.
  int Listen(const std::string& address);
  int Send(const std::string& address, std::string_view text) const;

  // Never waits.
  std::optional<Message> Receive() const;

  bool IsListening() const { return descriptor_.IsOurs(); }
  void Close() { descriptor_.Close(); }

 private:
  PrivateDescriptor descriptor_;
};

}  // namespace klt
