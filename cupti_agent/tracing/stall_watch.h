#pragma once

#include <cstdint>
#include <optional>

#include "cupti_agent/tracing/held_records.h"

namespace klt::agent {

// Decides when unfinished work must be given up.
//
// CUPTI times no work that a thread submitted after unfinished work, on whatever stream, until a
// flush is forced; and that costs all the unfinished work its times. Behind a slow kernel the
// program soon waits, and forcing would gain nothing. Beside a persistent one it goes on, and its
// records pile up.
class StallWatch {
 public:
  // With a timeout of 0 nothing is ever given up.
  explicit StallWatch(int64_t timeout_ns) : timeout_ns_(timeout_ns) {}

  bool IsOverdue(const HeldRecords::Survey& survey, const HeldRecords& held, int64_t now_ns) {
    if (!survey.oldest_unfinished || survey.oldest_unfinished != position_) since_ns_ = now_ns;
    position_ = survey.oldest_unfinished;
    if (timeout_ns_ == 0) return false;
    const size_t piled_up = held.BytesLentSince(since_ns_);
    return piled_up >= (now_ns - since_ns_ >= timeout_ns_ ? kMoreThanAQueue : kMostBytes);
  }

 private:
  // Some 4,000 launches. A stream takes 1,000 before the launch call waits.
  static constexpr size_t kMoreThanAQueue = size_t{1} << 20;
  static constexpr size_t kMostBytes = size_t{1} << 30;

  const int64_t timeout_ns_;
  std::optional<HeldRecords::Position> position_;
  int64_t since_ns_ = 0;
};

}  // namespace klt::agent
