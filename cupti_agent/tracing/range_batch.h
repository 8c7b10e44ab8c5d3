#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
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
class RangeBatch {
 public:
  struct Entry {
    Interval time;
    uint32_t thread;
    uint32_t domain;
    uint32_t name_size;  // The name follows the entry.
    RangeStyle style;
  };

  uint64_t dropped = 0;
  uint64_t unmatched_ends = 0;

  void Add(const OpenRange& range, int64_t end_ns) {
    const size_t size = sizeof(Entry) + range.name.size();
    if (used_ + size + kPrefetchBytes > bytes_.size() && !Grow(size)) [[unlikely]]
      return;
    char* next = bytes_.data() + used_;
    // The writer's core had this memory last, and the next lock would wait for it to come over.
    __builtin_prefetch(next + kPrefetchBytes, /*rw=*/1);
    const Entry entry{{range.start_ns, end_ns},
                      range.thread,
                      range.domain,
                      static_cast<uint32_t>(range.name.size()),
                      range.style};
    std::memcpy(next, &entry, sizeof entry);
    std::memcpy(next + sizeof entry, range.name.data(), range.name.size());
    used_ += size;
  }

  // Calls visit(entry, name).
  template <typename Visitor>
  void ForEach(Visitor visit) const {
    for (size_t next = 0; next < used_;) {
      Entry entry{};
      std::memcpy(&entry, &bytes_[next], sizeof entry);
      visit(entry, std::string_view(&bytes_[next + sizeof entry], entry.name_size));
      next += sizeof entry + entry.name_size;
    }
  }

  bool empty() const { return used_ == 0 && dropped == 0 && unmatched_ends == 0; }
  void Clear() { used_ = dropped = unmatched_ends = 0; }

 private:
  static constexpr size_t kPrefetchBytes = 512;
  // Some 80 ms of a thread that does nothing but push and pop; the writer comes every 20.
  static constexpr size_t kMaxBytes = size_t{32} << 20;

  [[gnu::noinline]] bool Grow(size_t more) {
    const size_t needed = used_ + more + kPrefetchBytes;
    if (needed > kMaxBytes) {
      ++dropped;
      return false;
    }
    bytes_.resize(std::min(2 * needed, kMaxBytes));
    return true;
  }

  std::vector<char> bytes_;
  size_t used_ = 0;
};

}  // namespace klt::agent
