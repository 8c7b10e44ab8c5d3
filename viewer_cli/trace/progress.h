// How far the reading of a trace has come, for whoever shows it. Thread-safe.
#pragma once

#include <atomic>
#include <cstdint>

namespace klt::viewer {

struct ReadingProgress {
  std::atomic<uint64_t> done = 0;
  std::atomic<uint64_t> total = 0;  // 0 unless a trace is being read.
  // These count instead while the ranks of a job are read side by side.
  std::atomic<uint64_t> ranks_done = 0;
  std::atomic<uint64_t> ranks = 0;
};

inline ReadingProgress reading_progress;

}  // namespace klt::viewer
