// Which counters speak for a launch of a step, by its position and its time.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <optional>
#include <vector>

#include "viewer_cli/analysis/limits/launch_work.h"
#include "viewer_cli/analysis/limits/step_launches.h"

namespace klt::viewer {

struct CountedLaunch {
  const Counters* counters = nullptr;
  LaunchWork work{};
  std::optional<double> usual_ns{};  // At its position in the typical steps.
};

// Those whose counters have all that a LaunchWork needs.
std::vector<CountedLaunch> FindCountedLaunches(const Model& model);

class WorkFinder {
 public:
  WorkFinder(const Model& model, const StepLaunches& launches, std::vector<CountedLaunch> counted);

  // For a launch that has a time. Null if no counters speak for it.
  const CountedLaunch* Find(const StepLaunch& launch) const;
  bool Knows(const KernelOnGpu& kernel) const { return by_time_.contains(kernel); }

 private:
  // The maps hold indices into it.
  std::vector<CountedLaunch> counted_;
  absl::flat_hash_map<StepPosition, size_t> by_position_;
  // Each is there with every time that it is known to take, in nanoseconds.
  absl::flat_hash_map<KernelOnGpu, std::map<double, size_t>> by_time_;
};

}  // namespace klt::viewer
