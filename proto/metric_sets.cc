#include "proto/metric_sets.h"

#include "proto/metric_set_files.h"
#include "proto/text.h"

namespace klt {
namespace {

MetricSet ParseMetricSet(std::string_view name, std::string_view text) {
  MetricSet set{.name = std::string(name)};
  for (std::string_view line : SplitList(text, "\n")) {
    if (line.starts_with('#')) {
      if (set.summary.empty()) set.summary = Trim(line.substr(1));
      continue;
    }
    if (line.starts_with('+')) {
      for (const auto& [other, other_text] : kMetricSetFiles) {
        if (other != Trim(line.substr(1))) continue;
        const MetricSet included = ParseMetricSet(other, other_text);
        set.metrics.insert(set.metrics.end(), included.metrics.begin(), included.metrics.end());
      }
      continue;
    }
    MetricChoice& choice = set.metrics.emplace_back();
    choice.optional = line.starts_with('?');
    for (const std::string_view spelling : SplitList(line.substr(choice.optional ? 1 : 0), "|")) {
      choice.spellings.emplace_back(spelling);
    }
  }
  return set;
}

}  // namespace

const std::vector<MetricSet>& MetricSets() {
  // Leaked: the agent may need it while its host runs exit handlers.
  static const auto* const sets = [] {
    auto* parsed = new std::vector<MetricSet>;
    for (const auto& [name, text] : kMetricSetFiles) parsed->push_back(ParseMetricSet(name, text));
    return parsed;
  }();
  return *sets;
}

const MetricSet* FindMetricSet(std::string_view name) {
  for (const MetricSet& set : MetricSets()) {
    if (set.name == name) return &set;
  }
  return nullptr;
}

}  // namespace klt
