#include "cupti_host/metric_selection.h"

#include <algorithm>
#include <tuple>

#include "common/base/text.h"
#include "common/options/derived_metrics.h"
#include "common/options/metric_sets.h"

namespace klt {
namespace {

constexpr std::string_view kCyclesMetric = "sm__cycles_elapsed.max";

// The name up to its suffix. A few names have a dotted prefix, before the "__".
std::string BaseOf(const std::string& name) {
  const size_t unit_end = name.find("__");
  return name.substr(0, name.find('.', unit_end == std::string::npos ? 0 : unit_end));
}

std::string UsualSuffix(CUpti_MetricType type) {
  if (type == CUPTI_METRIC_TYPE_THROUGHPUT) return ".avg.pct_of_peak_sustained_elapsed";
  return type == CUPTI_METRIC_TYPE_RATIO ? ".ratio" : ".sum";
}

// CUPTI describes base names too, but collects only complete ones.
std::optional<MetricDescription> FindComplete(const MetricCatalog& catalog,
                                              const std::string& name) {
  const std::optional<MetricDescription> base = catalog.Find(BaseOf(name));
  if (!base) return std::nullopt;
  const std::vector<std::string> suffixes = catalog.Suffixes(*base);
  const bool listed =
      std::find(suffixes.begin(), suffixes.end(), name.substr(base->name.size())) != suffixes.end();
  return listed ? catalog.Find(name) : std::nullopt;
}

std::string NearestMetric(const MetricCatalog& catalog, const std::string& name) {
  const std::optional<MetricDescription> base =
      catalog.Find(Nearest(BaseOf(name), catalog.BaseNames()));
  if (!base) return "";
  const std::string suffix = name.substr(BaseOf(name).size());
  return base->name +
         (suffix.empty() ? UsualSuffix(base->type) : Nearest(suffix, catalog.Suffixes(*base)));
}

Notice UnknownMetric(const MetricCatalog& catalog, const std::string& name) {
  return {notice::kUnknownMetric, catalog.chip() + " has no metric '" + name + "'. Did you mean " +
                                      NearestMetric(catalog, name) +
                                      "? `kernelight metrics WORD` searches them all."};
}

// A bare base name stands for its roll-ups, as in Nsight Compute. Other names stand for themselves.
std::vector<std::string> Expand(const MetricCatalog& catalog, const std::string& name) {
  const std::optional<MetricDescription> base =
      name == BaseOf(name) ? catalog.Find(name) : std::nullopt;
  if (!base) return {name};
  if (base->type == CUPTI_METRIC_TYPE_RATIO) {
    return {name + ".max_rate", name + ".pct", name + ".ratio"};
  }
  const char* tail =
      base->type == CUPTI_METRIC_TYPE_THROUGHPUT ? ".pct_of_peak_sustained_elapsed" : "";
  return {name + ".avg" + tail, name + ".max" + tail, name + ".min" + tail, name + ".sum" + tail};
}

// Returns false if the chip has no such metric.
bool Add(const MetricCatalog& catalog, const std::string& name, MetricSelection& selection) {
  const std::optional<MetricDescription> metric = FindComplete(catalog, name);
  if (!metric) return false;
  if (std::none_of(selection.metrics.begin(), selection.metrics.end(),
                   [&](const MetricInfo& chosen) { return chosen.name == name; })) {
    selection.metrics.push_back({name, metric->unit});
  }
  return true;
}

// Each line of alternatives gives the first that fits. Decoding takes time for every counter of
// every unit, and the "realtime" forms have a quarter as many.
using Alternatives = std::vector<std::vector<std::string>>;
constexpr const char* kOfPeak = ".avg.pct_of_peak_sustained_elapsed";

Alternatives EssentialSamples() {
  const std::string of_peak = kOfPeak;
  return {{"sm__cycles_active" + of_peak},
          {"sm__inst_executed_realtime.sum", "sm__inst_executed.sum"},
          {"sm__inst_executed_realtime" + of_peak, "sm__inst_executed" + of_peak},
          {"dram__bytes_read.sum", "dram__bytes_op_read.sum"},
          {"dram__bytes_write.sum", "dram__bytes_op_write.sum"},
          {"dram__throughput" + of_peak}};
}

Alternatives FurtherSamples() {
  const std::string of_peak = kOfPeak;
  return {{"sm__pipe_tensor_cycles_active_realtime" + of_peak,
           "sm__pipe_tensor_cycles_active" + of_peak},
          {"lts__t_sectors" + of_peak},
          {"sm__warps_active_realtime" + of_peak}};
}

bool FitsOnePass(const CuptiLibrary& cupti, const std::string& chip,
                 const std::vector<uint8_t>& availability, const std::vector<MetricInfo>& metrics) {
  // A catalogue schedules only once.
  MetricCatalog scheduler(cupti, chip, availability, CUPTI_PROFILER_TYPE_PM_SAMPLING);
  std::vector<const char*> names = NamePointers(metrics);
  try {
    return scheduler.Configure(names).passes == 1;
  } catch (const Failure&) {
    return false;
  }
}

Notice CannotBeSampled(const MetricCatalog& catalog, const std::string& name) {
  const std::string reason =
      FindComplete(catalog, name)
          ? "it does not fit in one pass with the others. Ask for fewer"
          : "the nearest that can be is " + NearestMetric(catalog, name) + ". Take that";
  return {notice::kUnknownMetric, "'" + name + "' cannot be sampled on " + catalog.chip() + ": " +
                                      reason + ", or use --replay-mode step."};
}

}  // namespace

MetricSelection SelectForSampling(const CuptiLibrary& cupti, const std::string& chip,
                                  const std::vector<uint8_t>& availability,
                                  const std::vector<std::string>& asked) {
  const MetricCatalog catalog(cupti, chip, availability, CUPTI_PROFILER_TYPE_PM_SAMPLING);
  MetricSelection selection;
  const auto add_if_it_fits = [&](const std::string& name) {
    MetricSelection more = selection;
    if (!Add(catalog, name, more) || !FitsOnePass(cupti, chip, availability, more.metrics)) {
      return false;
    }
    selection = std::move(more);
    return true;
  };
  const auto add_all = [&](const Alternatives& lines) {
    for (const auto& line : lines)
      std::ignore = std::any_of(line.begin(), line.end(), add_if_it_fits);
  };
  add_all(EssentialSamples());
  if (selection.metrics.empty() ||
      !selection.metrics.front().name.starts_with("sm__cycles_active")) {
    throw Failure(notice::kCountersFailed,
                  chip + " cannot sample its counters. Use --replay-mode step, or kernel replay.");
  }
  for (const std::string& given : asked) {
    const std::optional<MetricDescription> base =
        given == BaseOf(given) ? catalog.Find(given) : std::nullopt;
    const std::string name = base ? given + UsualSuffix(base->type) : given;
    if (!add_if_it_fits(name)) selection.problems.push_back(CannotBeSampled(catalog, name));
  }
  add_all(FurtherSamples());
  return selection;
}

MetricSelection SelectMetrics(const MetricCatalog& catalog, const CounterOptions& options) {
  std::vector<MetricChoice> wanted = {{.spellings = {std::string(kDurationMetric)}}};
  const MetricSet set = Combine(options);
  wanted.insert(wanted.end(), set.metrics.begin(), set.metrics.end());
  for (const std::string& asked : options.metrics) {
    if (PartsOfDerived(asked)) continue;
    for (const std::string& name : Expand(catalog, asked)) wanted.push_back({.spellings = {name}});
  }

  MetricSelection selection;
  for (const MetricChoice& choice : wanted) {
    if (const std::string& name = choice.spellings.front();
        options.measures_groups() && NeedsPatchedCode(name)) {
      if (std::count(options.metrics.begin(), options.metrics.end(), name) == 0) continue;
      selection.problems.push_back(
          {notice::kUnknownMetric, "'" + name +
                                       "' comes from patched code, which cannot measure a range as "
                                       "a whole. Leave it out, or use --replay-mode step."});
      continue;
    }
    const bool added = std::any_of(choice.spellings.begin(), choice.spellings.end(),
                                   [&](const auto& name) { return Add(catalog, name, selection); });
    if (!added && !choice.optional) {
      selection.problems.push_back(UnknownMetric(catalog, choice.spellings.front()));
    }
  }
  // From CUPTI 13.2, ranges are lost unless at least one hardware counter is asked for.
  if (std::all_of(selection.metrics.begin(), selection.metrics.end(),
                  [](const MetricInfo& metric) { return metric.name.starts_with("gpu__time"); })) {
    Add(catalog, std::string(kCyclesMetric), selection);
  }
  return selection;
}

std::vector<MetricInfo> SelectSampledMetrics(const MetricCatalog& catalog, const MetricSet& set) {
  MetricSelection selection;
  for (const std::string& name : set.sampled_metrics) Add(catalog, name, selection);
  return selection.metrics;
}

std::vector<const char*> NamePointers(const std::vector<MetricInfo>& metrics) {
  std::vector<const char*> names;
  names.reserve(metrics.size());
  for (const MetricInfo& metric : metrics) names.push_back(metric.name.c_str());
  return names;
}

}  // namespace klt
