#include "viewer_cli/trace/trace.h"

#include <cmath>

namespace klt::viewer {

std::vector<Argument> Trace::ArgumentsOf(uint32_t list) const {
  std::vector<Argument> result;
  for (uint32_t i = list == 0 ? 0 : argument_ends[list - 1]; i < argument_ends[list]; ++i) {
    const StoredArgument& each = arguments[i];
    result.push_back({texts[each.name], each.type, each.bits, texts[each.text]});
  }
  return result;
}

std::optional<double> Trace::ValueOf(const Counters& launch, std::string_view metric) const {
  const std::vector<MetricInfo>& metrics = metric_lists[launch.metric_list];
  for (size_t i = 0; i < metrics.size(); ++i) {
    if (metrics[i].name == metric && std::isfinite(launch.values[i])) return launch.values[i];
  }
  return std::nullopt;
}

}  // namespace klt::viewer
