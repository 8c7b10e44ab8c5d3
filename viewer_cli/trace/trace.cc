#include "viewer_cli/trace/trace.h"

#include <cmath>

namespace klt::viewer {

std::optional<double> Trace::ValueOf(const Counters& launch, std::string_view metric) const {
  const std::vector<MetricInfo>& metrics = metric_lists[launch.metric_list];
  for (size_t i = 0; i < metrics.size(); ++i) {
    if (metrics[i].name == metric && std::isfinite(launch.values[i])) return launch.values[i];
  }
  return std::nullopt;
}

}  // namespace klt::viewer
