#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "common/options/record_options.h"

namespace klt::agent {

// Tells the user which kernel the program is held up for: one line that rewrites itself on a
// terminal, and a few lines now and then in a log.
class ReplayProgress {
 public:
  explicit ReplayProgress(const RecordOptions& options);

  void Begin(std::string_view symbol, uint32_t passes);
  void End() const;
  // After each replay: names the faster modes, once, if this one is going to take minutes.
  void NoteSpent(int64_t total_ns);

 private:
  const bool quiet_;
  const bool on_terminal_;
  const std::optional<uint64_t> planned_replays_;
  const bool has_budget_;
  bool has_advised_ = false;
  uint64_t replays_ = 0;
  int64_t next_log_line_ns_ = 0;
};

}  // namespace klt::agent
