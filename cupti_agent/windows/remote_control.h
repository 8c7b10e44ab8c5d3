#pragma once

#include <string>
#include <vector>

#include "common/run/control_socket.h"
#include "cupti_agent/windows/capture_switch.h"

namespace klt::agent {

// The agent's side of `kernelight ctl`. Not thread-safe.
class RemoteControl {
 public:
  // Throws Failure if it cannot listen.
  RemoteControl(CaptureSwitch& capture, std::string trace_path);

  // Obeys the requests that have come, without waiting for anything.
  void Serve();
  void Close() { socket_.Close(); }

 private:
  void Obey(const ControlSocket::Message& request);
  int Answer(const std::string& address, std::string_view word, const std::string& detail) const;

  CaptureSwitch& capture_;
  const std::string trace_path_;
  ControlSocket socket_;
  // Those who asked are answered once the windows that have closed are in the file.
  std::vector<std::string> waiting_;
};

}  // namespace klt::agent
