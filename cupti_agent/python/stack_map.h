#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "proto/events.h"

namespace klt::agent {

// Stacks by a well-mixed key. A step of a model empties the caches between two launches, and here a
// search touches one line of memory where std::unordered_map touches three.
class StackMap {
 public:
  // Null if there is none. Steps repeat, so this also fetches what was asked for next the last
  // time.
  const PythonStack& Find(uint64_t key) {
    const size_t index = SlotOf(key);
    const Slot& slot = slots_[index];
    if (slot.stack == nullptr || index == last_) return slot.stack;
    Slot& last = slots_[std::exchange(last_, index)];
    last.next = index;
    last.next_frame = slot.stack.get();
    __builtin_prefetch(&slots_[slot.next], 1);
    // A copy of a stack writes to the counts, which lie right before the frame.
    if (slot.next_frame != nullptr) {
      __builtin_prefetch(static_cast<const char*>(slot.next_frame) - sizeof(void*), 1);
    }
    return slot.stack;
  }

  void Add(uint64_t key, PythonStack stack) {
    if (++count_ > slots_.size() / 2) {
      for (Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
        if (slot.stack != nullptr) slots_[SlotOf(slot.key)] = std::move(slot);
      }
    }
    slots_[SlotOf(key)] = {key, std::move(stack)};
  }

 private:
  struct alignas(64) Slot {
    uint64_t key = 0;
    PythonStack stack{};
    // Only hints, which may be stale.
    size_t next = 0;
    const void* next_frame = nullptr;
  };

  size_t SlotOf(uint64_t key) const {
    const size_t mask = slots_.size() - 1;
    size_t index = key & mask;
    while (slots_[index].stack != nullptr && slots_[index].key != key) index = (index + 1) & mask;
    return index;
  }

  std::vector<Slot> slots_ = std::vector<Slot>(64);
  size_t count_ = 0;
  size_t last_ = 0;
};

}  // namespace klt::agent
