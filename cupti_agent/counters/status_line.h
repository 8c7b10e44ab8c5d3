#pragma once

#include <cstdint>
#include <string>

namespace klt::agent {

// Tells the user what the program is held up for: one line that rewrites itself on a terminal, and
// a few lines now and then in a log.
class StatusLine {
 public:
  // A log gets the first `always_logged` lines, however fast they come.
  StatusLine(bool quiet, uint64_t always_logged);

  void Show(const std::string& text);
  // Before the program goes on, since it may print.
  void Clear();

 private:
  const bool quiet_;
  const bool on_terminal_;
  uint64_t always_logged_;
  int64_t next_log_line_ns_ = 0;
  bool is_shown_ = false;
};

}  // namespace klt::agent
