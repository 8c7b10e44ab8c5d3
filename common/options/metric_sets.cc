#include "common/options/metric_sets.h"

#include <algorithm>
#include <cctype>

#include "common/base/text.h"
#include "common/options/derived_metrics.h"
#include "common/options/metric_set_files.h"
#include "common/options/record_options.h"

namespace klt {
namespace {

// The part of a set that one line of its file gives.
MetricSet ParseLine(std::string_view line) {
  const std::string_view rest = Trim(line.substr(1));
  if (line.starts_with('~')) return {.sampled_metrics = {std::string(rest)}};
  if (line.starts_with('!')) {
    return {.samples_stalls = rest == "stall_samples",
            .counts_instructions = rest == "instruction_counts"};
  }
  MetricChoice choice{.optional = line.starts_with('?'), .is_rare = line.starts_with("??")};
  for (const std::string_view spelling : SplitList(line, "? |")) {
    choice.spellings.emplace_back(spelling);
  }
  return {.metrics = {choice}};
}

MetricSet& Named(std::vector<MetricSet>& sets, std::string_view name) {
  const auto found = std::find_if(sets.begin(), sets.end(),
                                  [&](const MetricSet& set) { return set.name == name; });
  return found != sets.end() ? *found : sets.emplace_back(MetricSet{.name = std::string(name)});
}

struct Catalog {
  std::vector<MetricSet> sets;
  std::vector<MetricSet> sections;

  // A set that it takes in must have been added.
  void Add(std::string_view name, std::string_view text) {
    MetricSet set{.name = std::string(name)};
    std::vector<std::string_view> section_names;
    for (const std::string_view line : SplitList(text, "\n")) {
      if (line.starts_with('#')) {
        if (set.summary.empty()) set.summary = Trim(line.substr(1));
      } else if (line.starts_with('+')) {
        set.Include(Named(sets, Trim(line.substr(1))));
      } else if (line.starts_with('[')) {
        section_names = SplitList(line, "[ ]");
        for (const std::string_view section : section_names) Named(sections, section);
      } else {
        const MetricSet part = ParseLine(line);
        set.Include(part);
        for (const std::string_view section : section_names) Named(sections, section).Include(part);
      }
    }
    sets.push_back(std::move(set));
  }
};

const Catalog& TheCatalog() {
  // Leaked: the agent may need it while its host runs exit handlers.
  static const auto* const catalog = [] {
    auto* parsed = new Catalog;
    for (const auto& [name, text] : kMetricSetFiles) parsed->Add(name, text);
    return parsed;
  }();
  return *catalog;
}

bool EqualInAnyCase(std::string_view a, std::string_view b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](unsigned char x, unsigned char y) {
    return std::tolower(x) == std::tolower(y);
  });
}

}  // namespace

void MetricSet::Include(const MetricSet& other) {
  metrics.insert(metrics.end(), other.metrics.begin(), other.metrics.end());
  for (const std::string& metric : other.sampled_metrics) {
    if (std::count(sampled_metrics.begin(), sampled_metrics.end(), metric) == 0) {
      sampled_metrics.push_back(metric);
    }
  }
  samples_stalls |= other.samples_stalls;
  counts_instructions |= other.counts_instructions;
}

const std::vector<MetricSet>& MetricSets() { return TheCatalog().sets; }

const std::vector<MetricSet>& MetricSections() { return TheCatalog().sections; }

const MetricSet* FindMetricSet(std::string_view name) {
  for (const MetricSet& set : MetricSets()) {
    if (set.name == name) return &set;
  }
  return nullptr;
}

const MetricSet* FindMetricSection(std::string_view name) {
  if (name.ends_with("RooflineChart") || EqualInAnyCase(name, "roofline")) {
    name = "SpeedOfLight_RooflineChart";
  }
  for (const std::string_view part : {"_Chart", "_Tables", "_Topology"}) {
    if (name.ends_with(part)) name.remove_suffix(part.size());
  }
  for (const MetricSet& section : MetricSections()) {
    if (EqualInAnyCase(section.name, name)) return &section;
  }
  return nullptr;
}

MetricSet Combine(const CounterOptions& options) {
  MetricSet all;
  // Every section follows a verdict, which basic gives.
  const bool implies_basic = options.set.empty() && !options.sections.empty();
  if (const MetricSet* set = FindMetricSet(implies_basic ? "basic" : options.set))
    all.Include(*set);
  for (const std::string& name : options.metrics) {
    if (const std::optional<MetricSet> parts = PartsOfDerived(name)) all.Include(*parts);
  }
  for (const std::string& name : options.sections) {
    if (const MetricSet* section = FindMetricSection(name)) all.Include(*section);
  }
  return all;
}

}  // namespace klt
