#include "cupti_agent/counters/passes/launch_history.h"

#include <algorithm>
#include <array>
#include <utility>

namespace klt::agent {
namespace {

constexpr uint64_t kBase = 0x2545'F491'4F6C'DD1D;
constexpr size_t kKeptHashes = 4 * LaunchHistory::kLongestStep;
constexpr size_t kRememberedRuns = size_t{1} << 18;
constexpr size_t kMostLoops = 256;
// Some run of one of these lengths comes only once in a step. Its distance to its previous
// appearance is then the length of the step.
constexpr std::array<uint64_t, 4> kRunLengths = {1, 16, 256, 4096};
// A short loop must go on for longer, since it may be only the layers within one step.
constexpr uint64_t kFewestRounds = 3;
constexpr uint64_t kMostRounds = 8;
constexpr uint64_t kConvincingLaunches = 256;

uint64_t Power(uint64_t base, uint64_t exponent) {
  uint64_t result = 1;
  for (; exponent > 0; exponent /= 2, base *= base) {
    if (exponent % 2 == 1) result *= base;
  }
  return result;
}

template <typename Item>
void PutInRing(std::vector<Item>& ring, size_t capacity, uint64_t index, const Item& item) {
  if (ring.size() < capacity) ring.emplace_back();
  ring[index % capacity] = item;
}

}  // namespace

void LaunchHistory::Add(const Submission& launch) {
  const uint64_t hash = prefix_hashes_[count_ % kKeptHashes] * kBase + launch.key;
  PutInRing(entries_, kLongestStep, count_++, {launch});
  PutInRing(prefix_hashes_, kKeptHashes, count_, hash);
}

uint64_t LaunchHistory::Hash(uint64_t first, uint64_t length) const {
  return prefix_hashes_[(first + length) % kKeptHashes] -
         prefix_hashes_[first % kKeptHashes] * Power(kBase, length);
}

std::vector<LaunchHistory::Entry> LaunchHistory::Latest(size_t length) const {
  std::vector<Entry> entries;
  entries.reserve(length);
  for (uint64_t i = count_ - length; i < count_; ++i) entries.push_back(entries_[i % kLongestStep]);
  return entries;
}

bool LaunchHistory::HasLooped(uint64_t length) const {
  const uint64_t rounds =
      std::clamp((kConvincingLaunches + length - 1) / length, kFewestRounds, kMostRounds);
  if (length > kLongestStep || rounds * length > count_) return false;
  const uint64_t compared = (rounds - 1) * length;
  return Hash(count_ - compared, compared) == Hash(count_ - compared - length, compared);
}

std::optional<size_t> LaunchHistory::FindLoop() {
  last_ends_.resize(kRememberedRuns);
  std::optional<size_t> found;
  for (const uint64_t run : kRunLengths) {
    if (run > count_) break;
    const uint64_t last_end =
        std::exchange(last_ends_[Mix(run, HashOfLatest(run)) % kRememberedRuns], count_);
    const uint64_t length = count_ - last_end;
    if (found || last_end == 0 || length == 0) continue;
    const auto report = next_reports_.find(length);
    if ((report != next_reports_.end() && count_ < report->second) || !HasLooped(length)) continue;
    if (next_reports_.size() >= kMostLoops) next_reports_.clear();
    next_reports_[length] = count_ + length;
    found = length;
  }
  return found;
}

}  // namespace klt::agent
