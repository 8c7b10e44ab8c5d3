#include "common/options/derived_metrics.h"

#include <algorithm>
#include <initializer_list>

namespace klt {
namespace {

bool StartsWithAny(std::string_view name, std::initializer_list<std::string_view> prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](std::string_view prefix) { return name.starts_with(prefix); });
}

std::optional<MetricSet> PartsOfAccessCount(std::string_view name) {
  for (const std::string space : {"global", "local", "shared"}) {
    for (const auto& [noun, operation] : {std::pair{"_loads", "_ld"}, {"_stores", "_st"}}) {
      if (name != "sass__inst_executed_" + space + noun) continue;
      const std::string counter = "smsp__sass_inst_executed_op_" + space + operation + ".sum";
      return MetricSet{.metrics = {{.spellings = {counter}}}};
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<MetricSet> PartsOfDerived(std::string_view name) {
  if (StartsWithAny(
          name, {"launch__", "device__attribute_", "sm__maximum_warps_", "smsp__maximum_warps_"})) {
    return MetricSet{};  // These follow from the launch and the device.
  }
  if (name.starts_with("smsp__pcsamp_")) return MetricSet{.samples_stalls = true};
  if (StartsWithAny(name, {"inst_executed", "thread_inst_executed", "memory_l1_", "memory_l2_",
                           "derived__memory_", "smsp__branch_targets_threads_",
                           "sass__inst_executed_per_opcode"})) {
    return MetricSet{.counts_instructions = true};
  }
  if (name.starts_with("derived__")) {
    MetricSet parts = *FindMetricSet("basic");
    parts.Include(*FindMetricSection("roofline"));
    parts.metrics.push_back({.spellings = {"smsp__inst_executed_op_branch.sum"}});
    return parts;
  }
  return PartsOfAccessCount(name);
}

}  // namespace klt
