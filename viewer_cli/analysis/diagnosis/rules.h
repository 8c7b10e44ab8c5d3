// The whole-program rules that read a lane's gaps, one file each in rules/.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "viewer_cli/analysis/diagnosis/host_calls.h"
#include "viewer_cli/analysis/diagnosis/lane.h"
#include "viewer_cli/model/transfer_size.h"

namespace klt::viewer::diagnosis {

// What a rule says of one lane. Whether it matters is decided elsewhere.
struct Claim {
  int64_t saved_ns = 0;
  std::string evidence{};
  std::string advice{};
  std::optional<Interval> example{};  // Otherwise it is that of the site most blamed.
};

// A call, and how much the calls with its stack are to blame.
struct Site {
  uint32_t call = kNoEvent;  // One that has a stack.
  uint32_t kernel_name = 0;  // Of what it launched, if anything.
  int64_t weight = 0;
  Interval example{};  // The one event or gap that weighs most.
  int64_t example_weight = -1;
};

// The lane that the rules look at in turn. A rule takes the idle time that it claims, so that later
// rules do not claim it again.
class Case {
 public:
  Case(const Model& trace, const HostCalls& calls, const Lane& lane);

  // Gives up to `most_ns` of what is left of Gap::host_ns(), for one of the lane's gaps.
  int64_t Take(const Gap& gap, int64_t most_ns = INT64_MAX) {
    int64_t& taken_ns = taken_ns_[gap.id];
    const int64_t given_ns = std::clamp<int64_t>(most_ns, 0, gap.host_ns() - taken_ns);
    taken_ns += given_ns;
    return given_ns;
  }

  // For a finding's source line and its moment. The call may be kNoEvent.
  void Blame(uint32_t call, Interval time, int64_t weight, uint32_t kernel_name = 0);
  void Blame(const Item& item, int64_t weight);
  void Blame(const Gap& gap, int64_t weight);  // The call that ended it.
  // The site most blamed since this was last called. One with a stack goes before one without.
  std::optional<Site> TakeBlamed();

  const Transfer& TransferOf(const Item& item) const { return trace.transfers[item.detail]; }
  // A copy whose fixed cost exceeds the time that its bytes take.
  bool IsSmallCopy(const Item& item) const {
    constexpr uint64_t kSmallCopyBytes = 128 << 10;
    constexpr int64_t kSmallCopyNs = 10'000;  // For a copy without a size.
    return (item.is_host_copy() || item.activity == Activity::kOtherCopy) &&
           (HasSize(TransferOf(item)) ? TransferOf(item).bytes <= kSmallCopyBytes
                                      : item.time.duration_ns() <= kSmallCopyNs);
  }
  bool IsLargeHostCopy(const Item& item) const { return item.is_host_copy() && !IsSmallCopy(item); }
  bool IsPageable(const Item& item) const;
  // Whether repeated_transfers has claimed the copies.
  bool has_repeated_transfers = false;
  // How long a host copy would take from pinned memory.
  int64_t PinnedTime(const Item& item) const;
  double pinned_bytes_per_ns() const { return pinned_bytes_per_ns_; }

  const Model& trace;
  const HostCalls& calls;
  const Lane& lane;

 private:
  std::vector<int64_t> taken_ns_;                         // By gap.
  std::map<std::pair<uint32_t, uint32_t>, Site> blamed_;  // By native and Python stack.
  double pinned_bytes_per_ns_;
};

// The bytes a nanosecond that a copy of pinned memory moves.
double PinnedRateOf(const Trace& trace, const Lane& lane);

// "load #" of both "load 7" and "load 8".
std::string WithoutNumbers(const std::string& name);

// "43%"
std::string ShareText(int64_t part, int64_t whole);

// The entry with the largest value, of a map that is not empty.
template <typename Key>
const std::pair<const Key, int64_t>& Largest(const std::map<Key, int64_t>& values) {
  return *std::max_element(values.begin(), values.end(),
                           [](const auto& a, const auto& b) { return a.second < b.second; });
}

std::optional<Claim> PageMigration(Case& c);
std::optional<Claim> HostFunction(Case& c);
std::optional<Claim> RepeatedTransfers(Case& c);
std::optional<Claim> AllocationInLoop(Case& c);
std::optional<Claim> PageableCopy(Case& c);
std::optional<Claim> SmallCopies(Case& c);
std::optional<Claim> NeedlessSync(Case& c);
std::optional<Claim> GpuIdle(Case& c);
std::optional<Claim> LaunchBound(Case& c);
std::optional<Claim> NoOverlap(Case& c);
// The two forms of startup_cost.
std::optional<Claim> RepeatedStartup(Case& c);
std::optional<Claim> DominantStartup(Case& c);

}  // namespace klt::viewer::diagnosis
