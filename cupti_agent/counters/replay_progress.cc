#include "cupti_agent/counters/replay_progress.h"

#include <unistd.h>

#include <string>

#include "cupti_agent/writer/host.h"
#include "proto/kernel_name.h"
#include "proto/text.h"

namespace klt::agent {
namespace {

constexpr uint64_t kAlwaysLogged = 10;
constexpr int64_t kLogIntervalNs = 5'000'000'000;
// A line that wraps cannot be rewritten.
constexpr size_t kMaxNameBytes = 36;
constexpr std::string_view kClearLine = "\r\x1b[K";

}  // namespace

ReplayProgress::ReplayProgress(bool quiet)
    : quiet_(quiet), on_terminal_(isatty(STDERR_FILENO) != 0) {}

void ReplayProgress::Begin(std::string_view symbol, uint32_t passes) {
  ++replays_;
  if (quiet_ || (!on_terminal_ && replays_ > kAlwaysLogged && NowNs() < next_log_line_ns_)) return;
  next_log_line_ns_ = NowNs() + kLogIntervalNs;
  std::string name = FunctionName(symbol);
  if (name.size() > kMaxNameBytes) name.erase(kMaxNameBytes).append("...");
  const std::string line = "kernelight: replay " + std::to_string(replays_) + ": " +
                           Printable(name) + ", " + std::to_string(passes) +
                           (passes == 1 ? " pass" : " passes");
  WriteToStderr(on_terminal_ ? std::string(kClearLine) + line : line + "\n");
}

void ReplayProgress::End() const {
  if (!quiet_ && on_terminal_) WriteToStderr(kClearLine);
}

}  // namespace klt::agent
