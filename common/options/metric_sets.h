// The sets that `--set` names, and the parts of them that `--section` does. Each set is a text file
// in common/options/metric_sets/, embedded at build time.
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
  bool is_rare = false;                  // Optional, and nothing is missing on such a chip.
};

struct MetricSet {
  std::string name{};
  std::string summary{};
  std::vector<MetricChoice> metrics{};
  std::vector<std::string> sampled_metrics{};
  bool samples_stalls = false;
  bool counts_instructions = false;

  void Include(const MetricSet& other);
  bool reads_instructions() const { return samples_stalls || counts_instructions; }
};

const std::vector<MetricSet>& MetricSets();

// Null if there is no such set.
const MetricSet* FindMetricSet(std::string_view name);

// What each section needs beyond basic.
const std::vector<MetricSet>& MetricSections();

// In any case. Nsight Compute's charts and tables of a section stand for the section. Null if there
// is no such section.
const MetricSet* FindMetricSection(std::string_view name);

// The set, the sections, and the parts of the derived metrics that the options name.
struct CounterOptions;
MetricSet Combine(const CounterOptions& options);

}  // namespace klt
