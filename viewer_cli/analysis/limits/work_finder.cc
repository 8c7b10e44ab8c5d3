#include "viewer_cli/analysis/limits/work_finder.h"

#include <algorithm>
#include <cmath>

#include "common/options/metric_sets.h"
#include "viewer_cli/analysis/sections/conditions.h"
#include "viewer_cli/analysis/sections/profiled_launch.h"
#include "viewer_cli/model/statistics.h"
#include "viewer_cli/trace/counted_work.h"

namespace klt::viewer {
namespace {

struct TimeTolerance {
  double share = 0;
  double ns = 0;

  bool Allows(double a_ns, double b_ns) const {
    return std::abs(a_ns - b_ns) <= share * std::max(a_ns, b_ns) + ns;
  }
};

// Where the time is all that says that two launches do the same.
constexpr TimeTolerance kAtOtherPosition{0.1, 1000};
// Clocks, caches and neighbours move a launch's time by this much. Beyond it, the work has changed.
constexpr TimeTolerance kAtSamePosition{0.3, 3000};

KernelOnGpu KernelOnGpuOf(const Counters& launch) {
  return {launch.process, launch.device, launch.kernel};
}

}  // namespace

std::vector<CountedLaunch> FindCountedLaunches(const Model& model) {
  std::vector<CountedLaunch> counted;
  LaunchReader reader(model);
  for (const Counters& launch : model.counters) {
    if (launch.is_group() || IsSampled(launch) || IsPartial(launch)) continue;
    if (const std::optional<LaunchWork> work = LaunchWorkOf(reader.Read(launch).values)) {
      counted.push_back({&launch, *work});
    }
  }
  return counted;
}

WorkFinder::WorkFinder(const Model& model, const StepLaunches& launches,
                       std::vector<CountedLaunch> counted)
    : counted_(std::move(counted)) {
  absl::flat_hash_map<LaunchId, size_t> by_id;
  std::vector<std::vector<double>> own_ns(counted_.size());  // In its passes, and as traced.
  for (size_t i = 0; i < counted_.size(); ++i) {
    by_id[counted_[i].counters->launch_id()] = i;
    own_ns[i] = {model.ValueOf(*counted_[i].counters, kDurationMetric).value_or(0)};
  }
  launches.ForEach([&](const StepLaunch& launch) {
    const auto found = by_id.find(launch.id);
    if (found == by_id.end()) return;
    if (launch.ns) own_ns[found->second].push_back(*launch.ns);
    if (launch.position) by_position_[*launch.position] = found->second;
  });
  std::vector<std::vector<double>> at_position_ns(counted_.size());
  launches.ForEach([&](const StepLaunch& launch) {
    if (!launch.is_typical || !launch.position || !launch.ns) return;
    const auto found = by_position_.find(*launch.position);
    if (found != by_position_.end()) at_position_ns[found->second].push_back(*launch.ns);
  });
  for (size_t i = 0; i < counted_.size(); ++i) {
    const std::optional<double> usual_ns = Median(std::move(at_position_ns[i]));
    if (usual_ns && std::ranges::any_of(own_ns[i], [&](double ns) {
          return kAtSamePosition.Allows(ns, *usual_ns);
        })) {
      counted_[i].usual_ns = usual_ns;
      own_ns[i].push_back(*usual_ns);
    }
    for (const double ns : own_ns[i]) by_time_[KernelOnGpuOf(*counted_[i].counters)][ns] = i;
  }
}

const CountedLaunch* WorkFinder::Find(const StepLaunch& launch) const {
  const double ns = launch.ns.value_or(0);
  if (const auto own = launch.position ? by_position_.find(*launch.position) : by_position_.end();
      own != by_position_.end()) {
    const CountedLaunch& counted = counted_[own->second];
    if (counted.usual_ns && kAtSamePosition.Allows(ns, *counted.usual_ns)) return &counted;
  }
  const auto known = by_time_.find(launch.kernel);
  if (known == by_time_.end()) return nullptr;
  const std::map<double, size_t>& times = known->second;
  auto nearest = times.lower_bound(ns);
  if (nearest == times.end() ||
      (nearest != times.begin() && ns - std::prev(nearest)->first < nearest->first - ns)) {
    --nearest;
  }
  return kAtOtherPosition.Allows(ns, nearest->first) ? &counted_[nearest->second] : nullptr;
}

}  // namespace klt::viewer
