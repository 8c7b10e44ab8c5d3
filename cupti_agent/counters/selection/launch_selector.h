#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <tuple>

#include "common/base/kernel_filter.h"
#include "common/options/range_pattern.h"
#include "common/options/record_options.h"
#include "cupti_agent/counters/selection/launch.h"
#include "cupti_agent/cupti/subscription.h"
#include "proto/notices.h"

namespace klt::agent {

// Decides which launches get counters: by the options, and one of each distinct kernel.
// Thread-safe.
class LaunchSelector {
 public:
  enum class Choice { kPass, kReplay, kWaitsForPeers };

  struct Decision {
    Choice choice = Choice::kPass;
    uint64_t launch = 0;        // Its place among all launches.
    uint32_t code_variant = 0;  // Which of the functions with this name it runs.
    std::string_view symbol{};  // Lasts as long as the selector.
    uint64_t symbol_hash = 0;
    bool waits_for_peers = false;
  };

  // Called only if the options name a device, a context or a stream.
  using PlaceFinder = std::function<StreamKey(const Launch&)>;

  LaunchSelector(const CounterOptions& options, PlaceFinder place_of);

  Decision Consider(const Launch& launch);
  // Takes back a kReplay that did not happen, so that a later launch can stand in.
  void Withdraw(const Launch& launch);
  // How much of the budget replays have taken.
  void SetSpent(int64_t time_ns);
  // For a launch that was chosen some time ago. If not, it is listed among the omissions.
  bool HasBudgetFor(const Launch& launch);
  bool uses_ranges() const { return !included_ranges_.empty() || !excluded_ranges_.empty(); }
  // No further launch will be chosen.
  bool IsExhausted();

  // The driver hands out a handle again once its module is unloaded, perhaps for other code.
  void WatchFunctionHandles(Subscription& subscription);

  // Why nothing was chosen, if nothing was.
  std::optional<Notice> ExplainEmptySelection();
  // The kernels that the budget left out, or that --top chose in vain.
  std::optional<Notice> ExplainOmissions();

 private:
  struct Name {
    bool matches = false;
    bool waits_for_peers = false;
    uint64_t hash = 0;
    std::map<CUcontext, uint32_t> variant_counts{};
  };
  using Shape = std::tuple<Dim3, Dim3, uint32_t>;
  struct Function {
    const std::pair<const std::string, Name>* name = nullptr;
    uint32_t variant = 0;
    std::set<Shape> chosen_shapes{};
  };

  Function& FunctionOf(const Launch& launch);
  bool Matches(const Launch& launch, const Name& name);
  bool IsInWantedRanges(const Launch& launch) const;
  bool IsOverBudget() const { return options_.budget_ns && spent_ns_ >= *options_.budget_ns; }
  // `owner` is the module, library or kernel that `handle` was taken from.
  void NoteOwner(const void* handle, const void* owner);
  void ForgetHandlesOf(const void* owner);

  const PlaceFinder place_of_;
  const CounterOptions options_;
  const KernelFilter filter_;
  const KernelFilter id_name_;
  const KernelFilter id_invocation_;
  const std::vector<RangePattern> included_ranges_;
  const std::vector<RangePattern> excluded_ranges_;

  std::mutex mutex_;
  std::map<std::string, Name, std::less<>> names_;
  std::map<const void*, std::map<CUcontext, Function>> functions_;
  std::map<const void*, std::set<const void*>> handles_by_owner_;
  uint64_t launches_ = 0;
  uint64_t matching_launches_ = 0;
  uint64_t chosen_ = 0;
  std::map<LaunchKey, uint64_t> invocations_;  // Only with --kernel-id.
  std::map<LaunchKey, uint64_t> launches_before_pick_;
  std::set<LaunchKey> reached_picks_;
  int64_t spent_ns_ = 0;
  std::set<const std::string*> over_budget_;  // Keys of names_.
};

}  // namespace klt::agent
