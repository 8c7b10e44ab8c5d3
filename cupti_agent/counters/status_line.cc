#include "cupti_agent/counters/status_line.h"

#include <unistd.h>

#include <utility>

#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

constexpr int64_t kLogIntervalNs = 5'000'000'000;
constexpr const char* kClearLine = "\r\x1b[K";

}  // namespace

StatusLine::StatusLine(bool quiet, uint64_t always_logged)
    : quiet_(quiet), on_terminal_(isatty(STDERR_FILENO) != 0), always_logged_(always_logged) {}

void StatusLine::Show(const std::string& text) {
  if (quiet_) return;
  const std::string line = "kernelight: " + text;
  if (on_terminal_) {
    WriteToStderr(kClearLine + line);
    is_shown_ = true;
  } else if (always_logged_ > 0 || NowNs() >= next_log_line_ns_) {
    if (always_logged_ > 0) --always_logged_;
    next_log_line_ns_ = NowNs() + kLogIntervalNs;
    WriteToStderr(line + "\n");
  }
}

void StatusLine::Clear() {
  if (std::exchange(is_shown_, false)) WriteToStderr(kClearLine);
}

}  // namespace klt::agent
