#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <vector>

#include "viewer_cli/trace/packed.h"

namespace klt::viewer {

// By how many events a loop calls Prefetch early.
inline constexpr size_t kLookAhead = 16;

// In place of an event's id.
inline constexpr uint32_t kNoEvent = UINT32_MAX;

// Events of one kind, or a selection of them. The events never change, and copies of the list share
// them. They are read by value, so keep an event's id, which is the same in every selection, and
// not its address.
template <typename Event>
class EventList {
 public:
  EventList() : EventList(Packed<Event>()) {}
  explicit EventList(Packed<Event> events) : count_(events.size()) {
    events.Close();
    events_ = std::make_shared<const Packed<Event>>(std::move(events));
  }

  // Whether it is selected or not.
  [[gnu::always_inline]] Event operator[](size_t id) const {
    Event event = (*events_)[id];
    event.id = static_cast<uint32_t>(id);
    return event;
  }
  // For a loop over events that lie far apart, as those of one rank among many do.
  [[gnu::always_inline]] void Prefetch(size_t id) const { events_->Prefetch(id); }
  // All ids are below it.
  uint32_t id_limit() const { return static_cast<uint32_t>(events_->size()); }

  // The rest sees only what is selected.
  size_t count() const { return count_; }
  bool empty() const { return count_ == 0; }
  bool Has(size_t id) const {
    return id < id_limit() && (selected_ == nullptr || ((*selected_)[id / 64] >> id % 64 & 1) != 0);
  }

  size_t After(size_t id) const { return selected_ == nullptr ? id + 1 : FirstFrom(id + 1); }
  RowIterator<EventList, Event> begin() const { return {this, Has(0) ? 0 : FirstFrom(0)}; }
  RowIterator<EventList, Event> end() const { return {this, id_limit()}; }

  // Runs on all cores. Each task has its own copy of `is_wanted`, and goes through ids in order.
  template <typename Predicate>
  EventList Where(const Predicate& is_wanted) const {
    constexpr size_t kTaskWords = 512;
    Bits bits((id_limit() + size_t{63}) / 64);
    ParallelFor((bits.size() + kTaskWords - 1) / kTaskWords, [&](size_t task) {
      Predicate own = is_wanted;
      const size_t end = std::min<size_t>((task + 1) * kTaskWords * 64, id_limit());
      for (size_t id = task * kTaskWords * 64; id < end; ++id) {
        if (Has(id) && own((*this)[id])) bits[id / 64] |= uint64_t{1} << id % 64;
      }
    });
    EventList narrowed = *this;
    narrowed.count_ = 0;
    for (const uint64_t word : bits) narrowed.count_ += std::popcount(word);
    narrowed.selected_ = std::make_shared<const Bits>(std::move(bits));
    return narrowed;
  }

  EventList WithAllSelected() const {
    EventList all = *this;
    all.selected_ = nullptr;
    all.count_ = id_limit();
    return all;
  }

 private:
  using Bits = std::vector<uint64_t>;

  size_t FirstFrom(size_t id) const {
    for (; id < id_limit(); id = id / 64 * 64 + 64) {
      const uint64_t rest = (*selected_)[id / 64] >> id % 64;
      if (rest != 0) return id + std::countr_zero(rest);
    }
    return id_limit();
  }

  std::shared_ptr<const Packed<Event>> events_;
  std::shared_ptr<const Bits> selected_;  // Null if all are.
  size_t count_;
};

}  // namespace klt::viewer
