#include "viewer_cli/analysis/counters/raw_values.h"

#include <cmath>
#include <set>

#include "viewer_cli/analysis/sections/conditions.h"

namespace klt::viewer {

std::vector<RawValue> RawValuesOf(const Trace& trace, const Counters& launch,
                                  LaunchReader& reader) {
  std::vector<RawValue> values;
  std::set<std::string_view> counted;
  const std::vector<MetricInfo>& metrics = trace.metric_lists[launch.metric_list];
  for (size_t i = 0; i < metrics.size(); ++i) {
    values.push_back({metrics[i].name, metrics[i].unit, launch.values[i], true});
    counted.insert(metrics[i].name);
  }
  // Nsight Compute's CSV has no column for these, so they are metrics as its profiler__* are.
  if (IsPartial(launch))
    values.push_back({"profiler__missing_passes", "pass", 1.0 * launch.missing_passes});
  if (launch.work_spread)
    values.push_back({"profiler__work_spread", "%", 100.0 * *launch.work_spread});
  const ProfiledLaunch read = reader.Read(launch);
  for (const auto& [name, derived] : read.values.by_name()) {
    if (counted.contains(derived.metric) || derived.amount.presence == Presence::kNotCollected) {
      continue;
    }
    if (launch.is_group() && name.starts_with("launch__")) continue;
    values.push_back({name, derived.unit, derived.amount.optional().value_or(NAN)});
  }
  return values;
}

}  // namespace klt::viewer
