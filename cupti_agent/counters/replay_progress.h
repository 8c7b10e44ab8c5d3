#pragma once

#include <cstdint>
#include <string_view>

namespace klt::agent {

// Tells the user which kernel the program is held up for: one line that rewrites itself on a
// terminal, and a few lines now and then in a log.
class ReplayProgress {
 public:
  explicit ReplayProgress(bool quiet);

  void Begin(std::string_view symbol, uint32_t passes);
  void End() const;

 private:
  const bool quiet_;
  const bool on_terminal_;
  uint64_t replays_ = 0;
  int64_t next_log_line_ns_ = 0;
};

}  // namespace klt::agent
