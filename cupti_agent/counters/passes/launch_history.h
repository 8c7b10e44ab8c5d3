#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "cupti_agent/counters/passes/pass_schedule.h"

namespace klt::agent {

// The latest launches, and the loops in them. Each launch costs a constant time, on average.
class LaunchHistory {
 public:
  static constexpr size_t kLongestStep = size_t{1} << 17;

  struct Entry {
    Submission launch{};
    bool is_traced = true;
  };

  void Add(const Submission& launch);
  void MarkLatestUntraced() { entries_[(count_ - 1) % kLongestStep].is_traced = false; }
  uint64_t count() const { return count_; }

  // These take a `length` of at most kLongestStep and count().
  uint64_t HashOfLatest(size_t length) const { return Hash(count_ - length, length); }
  // What HashOfLatest will be after `launches` more, in a loop of that length that FindLoop gave.
  uint64_t HashAfter(size_t launches, size_t length) const {
    return Hash(count_ - 2 * length + launches, length);
  }
  std::vector<Entry> Latest(size_t length) const;

  // Call it after each Add. Gives the length of a loop that the latest launches have gone round
  // often enough, once in each round.
  std::optional<size_t> FindLoop();

 private:
  uint64_t Hash(uint64_t first, uint64_t length) const;
  bool HasLooped(uint64_t length) const;

  uint64_t count_ = 0;
  // Rings that grow as they are first filled.
  std::vector<Entry> entries_;
  std::vector<uint64_t> prefix_hashes_ = {0};
  std::vector<uint64_t> last_ends_;  // By the hash of a run of launches: the count after it.
  std::map<size_t, uint64_t> next_reports_;  // By length.
};

}  // namespace klt::agent
