#include "common/run/control_socket.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstddef>
#include <cstring>

#include "common/run/process_state.h"

namespace klt {
namespace {

// A leading zero byte marks the name as abstract.
constexpr size_t kNameOffset = offsetof(sockaddr_un, sun_path) + 1;

struct Address {
  sockaddr_un value{.sun_family = AF_UNIX, .sun_path = {}};
  socklen_t size = sizeof value;

  Address() = default;
  explicit Address(const std::string& name)
      : size(kNameOffset + name.copy(&value.sun_path[1], sizeof value.sun_path - 1)) {}

  sockaddr* generic() { return reinterpret_cast<sockaddr*>(&value); }
};

}  // namespace

std::string control::AddressOf(pid_t pid) {
  // Containers can share the network's namespace, and with it these names, but not their pids.
  return "kernelight/" + std::to_string(PidNamespace()) + "/" + std::to_string(pid);
}

int ControlSocket::Listen(const std::string& address) {
  const int descriptor = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (descriptor < 0) return errno;
  descriptor_.Adopt(descriptor);
  const int on = 1;
  Address own(address);
  if (setsockopt(descriptor_.number(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on) == 0 &&
      bind(descriptor_.number(), own.generic(), own.size) == 0) {
    return 0;
  }
  const int error = errno;
  Close();
  return error;
}

int ControlSocket::Send(const std::string& address, std::string_view text) const {
  if (!IsListening()) return EBADF;
  Address to(address);
  const ssize_t sent =
      sendto(descriptor_.number(), text.data(), text.size(), MSG_NOSIGNAL, to.generic(), to.size);
  return sent < 0 ? errno : 0;
}

std::optional<ControlSocket::Message> ControlSocket::Receive() const {
  if (!IsListening()) return std::nullopt;
  std::string text(size_t{2} * PATH_MAX, '\0');
  iovec part{text.data(), text.size()};
  Address from;
  // Room for the credentials alone, so that the kernel passes us no descriptors.
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> extras{};
  msghdr header{};
  header.msg_name = from.generic();
  header.msg_namelen = from.size;
  header.msg_iov = &part;
  header.msg_iovlen = 1;
  header.msg_control = extras.data();
  header.msg_controllen = extras.size();
  const ssize_t size = recvmsg(descriptor_.number(), &header, 0);
  const cmsghdr* extra = size < 0 ? nullptr : CMSG_FIRSTHDR(&header);
  if (extra == nullptr || extra->cmsg_type != SCM_CREDENTIALS || header.msg_namelen < kNameOffset) {
    return std::nullopt;
  }
  ucred sender{};
  std::memcpy(&sender, CMSG_DATA(extra), sizeof sender);
  text.resize(size);
  return Message{
      text, {&from.value.sun_path[1], header.msg_namelen - kNameOffset}, sender.pid, sender.uid};
}

}  // namespace klt
