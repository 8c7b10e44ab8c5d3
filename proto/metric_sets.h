// The sets that `--set` names. Each is a text file in proto/metric_sets/, embedded at build time.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace klt {

// Collected with every set and list: a replayed launch has no other duration.
inline constexpr std::string_view kDurationMetric = "gpu__time_duration.sum";

struct MetricChoice {
  std::vector<std::string> spellings{};  // The first that the chip has is collected.
  bool optional = false;                 // Some chips have none of them.
};

struct MetricSet {
  std::string name{};
  std::string summary{};
  std::vector<MetricChoice> metrics{};
};

const std::vector<MetricSet>& MetricSets();

// Null if there is no such set.
const MetricSet* FindMetricSet(std::string_view name);

}  // namespace klt
