#include "cupti_host/counter_plan.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <string_view>

namespace klt {
namespace {

// CUPTI gives each counter the first pass that has room for it, so the two halves of a hit rate
// share a pass if they are asked for before others take the room.
enum class Turn : uint8_t { kOtherHitRate, kL2HitRate, kAny };

// The first two passes of a kernel replay find L2 cold, and a set's first has no hardware counters.
// These parts of L2's throughput fill its second, and cost nothing beside that throughput.
constexpr std::string_view kL2Throughput = "lts__throughput.";
constexpr std::array kForColdPass = {"lts__t_sectors.sum", "lts__t_tag_requests.sum",
                                     "lts__d_sectors.sum"};

// sm__throughput is the highest of these on GH100, and of four more that take eight counters. One
// is the IPA pipe, which only graphics uses. Three are of FP64 and tensor work, whose cycles are
// all among those of the shared pipe.
constexpr std::array kPartsOfHoppersSms = {"idc__request_cycles_active",
                                           "sm__inst_executed",
                                           "sm__inst_executed_pipe_adu",
                                           "sm__inst_executed_pipe_cbu_pred_on_any",
                                           "sm__inst_executed_pipe_lsu",
                                           "sm__inst_executed_pipe_tex",
                                           "sm__inst_executed_pipe_uniform",
                                           "sm__inst_executed_pipe_xu",
                                           "sm__instruction_throughput_internal_activity",
                                           "sm__issue_active",
                                           "sm__memory_throughput_internal_activity",
                                           "sm__mio2rf_writeback_active",
                                           "sm__mio_inst_issued",
                                           "sm__mio_pq_read_cycles_active",
                                           "sm__mio_pq_write_cycles_active",
                                           "sm__pipe_alu_cycles_active",
                                           "sm__pipe_fma_cycles_active",
                                           "sm__pipe_fmaheavy_cycles_active",
                                           "sm__pipe_shared_cycles_active",
                                           "sm__pipe_tma_cycles_active"};

// A metric's value is that of `name`, or with `misses` the share of `name` in the two together, or
// the highest of `name` and its `rivals`.
struct Source {
  std::string name;
  std::string misses{};
  double scale = 1;
  Turn turn = Turn::kAny;
  std::vector<std::string> rivals{};
};

std::string OfPeak(const char* base) {
  return std::string(base) + ".avg.pct_of_peak_sustained_elapsed";
}

Source SmThroughput(const MetricCatalog& catalog, const std::vector<MetricInfo>& metrics) {
  Source whole{OfPeak("sm__throughput")};
  // A set that lists every part has nothing to save.
  if (catalog.chip() != "GH100" ||
      std::ranges::count(metrics, OfPeak("sm__pipe_fp64_cycles_active"), &MetricInfo::name) > 0) {
    return whole;
  }
  Source parts;
  for (const char* part : kPartsOfHoppersSms) {
    if (!catalog.Find(OfPeak(part))) return whole;
    (parts.name.empty() ? parts.name : parts.rivals.emplace_back()) = OfPeak(part);
  }
  return parts;
}

// The name of the counter of lookups behind one of L2's hit rates: "lts__t_sectors_op_read" for
// "lts__t_sector_op_read_hit_rate". Empty for any other name.
std::string LookupsOfL2(std::string base) {
  constexpr std::string_view kEnding = "_hit_rate";
  if (!base.ends_with(kEnding)) return "";
  base.resize(base.size() - kEnding.size());
  for (const std::string_view noun :
       {"lts__t_sector", "lts__t_request", "syslts__t_sector", "syslts__t_request"}) {
    if (base.starts_with(noun)) return base.insert(noun.size(), "s");
  }
  return "";
}

// In one pass, L2's ordinary counters take the sectors that hit, those that miss, or all of them.
// The "realtime" counters, which each chip has its own few of, run beside those.
std::vector<Source> WaysToCount(const std::string& lookups, double scale) {
  const std::string hits = lookups + "_lookup_hit";
  const std::string misses = lookups + "_lookup_miss";
  std::vector<Source> ways = {{hits + ".sum", misses + "_realtime.sum", scale, Turn::kL2HitRate},
                              {hits + "_realtime.sum", misses + ".sum", scale, Turn::kL2HitRate}};
  if (lookups == "lts__t_sectors") {
    // Its ".pct" is half of the true rate on an H100.
    ways.push_back({"LTS.TriageCompute.lts__average_t_sector_hit_rate_realtime.ratio", "", scale,
                    Turn::kL2HitRate});
  }
  // Two passes for sectors. What differs between them moves the rate, but never beyond 100%.
  const bool fits_one_pass = lookups.ends_with("_requests");
  ways.push_back(
      {hits + ".sum", misses + ".sum", scale, fits_one_pass ? Turn::kOtherHitRate : Turn::kAny});
  return ways;
}

Source SourceOf(const MetricCatalog& catalog, const std::string& metric) {
  const bool is_percent = metric.ends_with(".pct");
  if (metric.find("_hit_rate") == std::string::npos ||
      !(is_percent || metric.ends_with(".ratio"))) {
    return {metric};
  }
  if (const std::string lookups = LookupsOfL2(metric.substr(0, metric.rfind('.')));
      !lookups.empty()) {
    for (const Source& way : WaysToCount(lookups, is_percent ? 100 : 1)) {
      if (catalog.Find(way.name) && (way.misses.empty() || catalog.Find(way.misses))) return way;
    }
  }
  // The other caches' rates are CUPTI's own share of the hits in hits and misses.
  return {.name = metric, .turn = Turn::kOtherHitRate};
}

}  // namespace

CounterPlan::CounterPlan(const MetricCatalog& catalog, const std::vector<MetricInfo>& metrics)
    : formulas_(metrics.size()) {
  std::vector<Source> sources;
  sources.reserve(metrics.size());
  for (const MetricInfo& metric : metrics) {
    sources.push_back(metric.name == OfPeak("sm__throughput") ? SmThroughput(catalog, metrics)
                                                              : SourceOf(catalog, metric.name));
  }
  const auto place = [&](Turn turn) {
    for (size_t i = 0; i < sources.size(); ++i) {
      if (sources[i].turn != turn) continue;
      formulas_[i] = {.value = PlaceOf(sources[i].name), .scale = sources[i].scale};
      if (!sources[i].misses.empty()) formulas_[i].misses = PlaceOf(sources[i].misses);
      for (const std::string& rival : sources[i].rivals)
        formulas_[i].rivals.push_back(PlaceOf(rival));
    }
  };
  place(Turn::kOtherHitRate);
  if (std::any_of(metrics.begin(), metrics.end(), [](const MetricInfo& metric) {
        return metric.name.starts_with(kL2Throughput);
      })) {
    for (const char* name : kForColdPass) PlaceOf(name);
  }
  place(Turn::kL2HitRate);
  place(Turn::kAny);
}

size_t CounterPlan::PlaceOf(const std::string& name) {
  const size_t place = std::find(names_.begin(), names_.end(), name) - names_.begin();
  if (place == names_.size()) names_.push_back(name);
  return place;
}

std::vector<const char*> CounterPlan::names() const {
  std::vector<const char*> names;
  names.reserve(names_.size());
  for (const std::string& name : names_) names.push_back(name.c_str());
  return names;
}

std::vector<double> CounterPlan::ValuesFrom(std::span<const double> counted) const {
  std::vector<double> values;
  values.reserve(formulas_.size());
  for (const Formula& formula : formulas_) {
    double value = counted[formula.value];
    if (formula.misses) {
      const double lookups = value + counted[*formula.misses];
      value = lookups == 0 ? 0 : value / lookups;  // A ratio of nothing is 0 for CUPTI too.
    }
    for (const size_t rival : formula.rivals) {
      // A part that lacks a pass may be the highest.
      if (std::isnan(counted[rival]) || counted[rival] > value) value = counted[rival];
    }
    values.push_back(value * formula.scale);
  }
  return values;
}

uint32_t CountPasses(MetricCatalog& catalog, const std::vector<MetricInfo>& metrics) {
  const CounterPlan plan(catalog, metrics);
  std::vector<const char*> names = plan.names();
  return catalog.Configure(names, FirstPasses::kCold).passes;
}

}  // namespace klt
