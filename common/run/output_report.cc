#include "common/run/output_report.h"

#include <unistd.h>

#include "common/base/text.h"
#include "common/run/trace_paths.h"

namespace klt {
namespace {

// Two numbers in hexadecimal, then the problem's code, a line break and its message.
constexpr size_t kDigits = 16;

std::string AddressOfRun(uint64_t run_id) { return "kernelight/run/" + Hex(run_id); }

}  // namespace

bool SendToLauncher(uint64_t run_id, const OutputReport& report) {
  ControlSocket socket;
  return socket.Listen("kernelight/report/" + Hex(RandomId())) == 0 &&
         socket.Send(AddressOfRun(run_id), Hex(report.pid) + Hex(report.exit_delay_ns) +
                                               report.problem.code + "\n" +
                                               report.problem.message) == 0;
}

OutputReportInbox::OutputReportInbox(uint64_t run_id) { socket_.Listen(AddressOfRun(run_id)); }

std::vector<OutputReport> OutputReportInbox::Take() const {
  std::vector<OutputReport> reports;
  while (const std::optional<ControlSocket::Message> message = socket_.Receive()) {
    const std::string& text = message->text;
    const size_t line_break = text.find('\n', 2 * kDigits);
    // Any user can send to the socket. Only a program that root started can become another user.
    if (line_break == text.npos || (message->sender_user != getuid() && getuid() != 0)) continue;
    const auto number = [&](size_t at) {
      return ParseCount(text.substr(at, kDigits), 16).value_or(0);
    };
    reports.push_back(
        {static_cast<uint32_t>(number(0)),
         static_cast<int64_t>(number(kDigits)),
         {text.substr(2 * kDigits, line_break - 2 * kDigits), text.substr(line_break + 1)}});
  }
  return reports;
}

}  // namespace klt
