#include "cupti_agent/windows/remote_control.h"

#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "common/base/failure.h"

namespace klt::agent {
namespace {

// Any user can send to the socket. A flood must not keep the thread from its other work.
constexpr int kRequestsAtATime = 64;

}  // namespace

RemoteControl::RemoteControl(CaptureSwitch& capture, std::string trace_path)
    : capture_(capture), trace_path_(std::move(trace_path)) {
  if (const int error = socket_.Listen(control::AddressOf(getpid()))) {
    throw Failure(
        notice::kTracingFailed,
        "--dormant cannot listen for `kernelight ctl`: " + std::generic_category().message(error) +
            ". Use --delay or --capture-range, which need no socket.");
  }
}

void RemoteControl::Serve() {
  if (!socket_.IsListening()) socket_.Listen(control::AddressOf(getpid()));
  for (int i = 0; i < kRequestsAtATime; ++i) {
    const std::optional<ControlSocket::Message> request = socket_.Receive();
    if (!request) break;
    Obey(*request);
  }
  if (waiting_.empty() || !capture_.AreClosedWindowsWritten()) return;
  // The ranks of a large job all answer at once, and may find the asker's queue full.
  const std::string_view state = capture_.OpenSince() ? control::kRecording : control::kDormant;
  std::erase_if(waiting_, [&](const std::string& address) {
    return Answer(address, state, trace_path_) != EAGAIN;
  });
}

void RemoteControl::Obey(const ControlSocket::Message& request) {
  const std::string& from = request.sender_address;
  if (request.sender_user != getuid()) {
    Answer(from, control::kRefused, "it belongs to another user. Run ctl as that user.");
  } else if (request.text == control::kStart) {
    capture_.Open();
    waiting_.push_back(from);
  } else if (request.text == control::kStop) {
    capture_.Close(/*for_good=*/false);
    waiting_.push_back(from);
  } else if (request.text == control::kStatus) {
    waiting_.push_back(from);
  } else {
    Answer(from, control::kRefused, "its agent does not know this request. Use its own CLI.");
  }
}

int RemoteControl::Answer(const std::string& address, std::string_view word,
                          const std::string& detail) const {
  return socket_.Send(address, std::string(word) + "\n" + detail);
}

}  // namespace klt::agent
