#pragma once

#include <sched.h>

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cupti_agent/tracing/range_batch.h"

namespace klt::agent {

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
  static constexpr size_t kMaxDepth = 100'000;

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

// Inline: a range costs little more than two readings of the clock, so calls would show.

inline NvtxThreadLog::Stack& NvtxThreadLog::StackOf(uint32_t domain) {
  for (Stack& stack : stacks_) {
    if (stack.domain == domain) return stack;
  }
  return stacks_.emplace_back(Stack{.domain = domain});
}

inline int NvtxThreadLog::Push(uint32_t domain, std::string_view name, int64_t now_ns,
                               bool is_watched) {
  Stack& stack = StackOf(domain);
  if (stack.depth == stack.slots.size() && stack.depth < kMaxDepth) {
    stack.slots.push_back({.thread = thread_, .domain = domain});
  }
  if (stack.depth < stack.slots.size()) {
    OpenRange& range = stack.slots[stack.depth];
    if (range.name != name)
      range.name = name;  // In a loop it is the same, and comparing is cheaper.
    range.start_ns = now_ns;
    range.is_watched = is_watched;
  } else {
    ++batch_.dropped;
  }
  return static_cast<int>(stack.depth++);
}

inline NvtxThreadLog::Popped NvtxThreadLog::Pop(uint32_t domain, int64_t now_ns,
                                                int64_t latest_start_ns) {
  Stack& stack = StackOf(domain);
  if (stack.depth == 0) {
    ++batch_.unmatched_ends;
    return {};
  }
  if (--stack.depth >= stack.slots.size()) return {static_cast<int>(stack.depth)};
  const OpenRange& range = stack.slots[stack.depth];
  if (range.start_ns <= latest_start_ns) batch_.Add(range, now_ns);
  return {static_cast<int>(stack.depth), range.is_watched};
}

}  // namespace klt::agent
