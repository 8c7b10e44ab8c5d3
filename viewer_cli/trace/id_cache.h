#pragma once

#include <cstdint>
#include <vector>

namespace klt::viewer {

// Remembers what a recording's ids stand for, at less than a hash table's cost for each row. The
// agent counts ids up from 1, so those in use seldom share a slot.
class IdCache {
 public:
  template <typename LookUp>
  uint32_t Get(uint64_t id, LookUp look_up) {
    Slot& slot = slots_[id % kSlots];
    if (slot.id != id || slot.generation != generation_) slot = {id, look_up(), generation_};
    return slot.value;
  }

  void Clear() { ++generation_; }

 private:
  static constexpr size_t kSlots = 8192;
  struct Slot {
    uint64_t id = 0;
    uint32_t value = 0;
    uint32_t generation = 0;
  };

  std::vector<Slot> slots_ = std::vector<Slot>(kSlots);
  uint32_t generation_ = 1;
};

}  // namespace klt::viewer
