#pragma once

#include <sched.h>

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "proto/events.h"

namespace klt::agent {

struct OpenRange {
  int64_t start_ns = 0;
  uint32_t thread = 0;
  uint32_t domain = 0;  // A handle of NvtxNames.
  RangeStyle style = RangeStyle::kPushPop;
  bool is_watched = false;
  std::string name{};
};

// Ended ranges on their way to the writer. Names are copied, not looked up: the program may reuse
// its buffer at once, and hashing is the writer's job.
struct RangeBatch {
  struct Entry {
    Interval time;
    uint32_t thread;
    uint32_t domain;
    uint32_t name_size;  // The names follow each other in `names`.
    RangeStyle style;
  };

  std::vector<Entry> entries;
  std::string names;
  uint64_t dropped = 0;
  uint64_t unmatched_ends = 0;

  void Add(const OpenRange& range, int64_t end_ns);
  void Clear();
};

// One thread's NVTX state. That thread and the writer's share it under the lock, which neither
// holds for long.
class NvtxThreadLog {
 public:
  explicit NvtxThreadLog(uint32_t thread) : thread_(thread) {}

  // A spin lock: half the atomic operations of a mutex, on a path that is mostly those.
  void lock() {
    while (locked_.exchange(true, std::memory_order_acquire)) sched_yield();
  }
  void unlock() { locked_.store(false, std::memory_order_release); }

  uint32_t thread() const { return thread_; }
  RangeBatch& batch() { return batch_; }

  // Returns the range's depth in its domain, from 0.
  int Push(uint32_t domain, std::string_view name, int64_t now_ns, bool is_watched);

  struct Popped {
    int depth = -1;  // It stays so if no range was open.
    bool was_watched = false;
  };
  // Adds the range to the batch unless it began after `latest_start_ns`.
  Popped Pop(uint32_t domain, int64_t now_ns, int64_t latest_start_ns);

  // Appends open ranges, outermost first, until `ranges` has `limit`.
  void CopyOpenRanges(std::vector<OpenRange>& ranges, size_t limit) const;

  void MarkThreadEnded() { thread_ended_ = true; }
  bool IsSpent() const;

 private:
  struct Stack {
    uint32_t domain = 0;
    size_t depth = 0;
    // Never shrinks, so that names keep their memory. Ranges beyond its cap only count in `depth`.
    std::vector<OpenRange> slots{};
  };

  Stack& StackOf(uint32_t domain);

  std::atomic<bool> locked_ = false;
  bool thread_ended_ = false;
  const uint32_t thread_;
  std::vector<Stack> stacks_;
  RangeBatch batch_;
};

}  // namespace klt::agent
