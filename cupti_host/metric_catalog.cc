#include "cupti_host/metric_catalog.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "common/base/text.h"
#include "proto/versions.h"

namespace klt {
namespace {

// CUPTI's units carry the hardware block ("gpc_cycle", "l2_sector"); Nsight Compute's do not.
std::string PlainUnit(std::string_view cupti_unit) {
  std::vector<std::string> factors;
  for (std::string_view factor : SplitList(cupti_unit, "/")) {
    if (factor.find("cycle") == std::string_view::npos || factor.ends_with("_cycle")) {
      factor.remove_prefix(factor.rfind('_') + 1);
    }
    factors.emplace_back(factor == "nanosecond"    ? "ns"
                         : factor == "second"      ? "s"
                         : factor == "percent"     ? "%"
                         : factor == "instruction" ? "inst"
                                                   : factor);
  }
  const std::string unit = Join(factors, "/");
  return unit == "cycle/s" ? "hz" : unit;
}

// Together they fill one pass.
constexpr auto kLeadIn = std::to_array<std::string_view>(
    {"smsp__inst_executed_op_global_ld.sum",
     "sm__ops_path_tensor_op_hmma_src_bf16_dst_fp32_sparsity_off.sum",
     "sm__ops_path_tensor_op_hmma_src_fp16_dst_fp16_sparsity_off.sum"});

// Each group gets passes of its own, so there are few. The first two passes of a kernel replay find
// the caches cold, and so go to exact counts, which caches do not affect.
std::array<std::vector<const char*>, 3> GroupsInOrder(std::span<const char*> names,
                                                      FirstPasses first) {
  std::vector<const char*> patched;
  std::vector<const char*> lead_in;
  std::vector<const char*> rest;
  for (const char* each : names) {
    const std::string_view name = each;
    const bool is_timeless =
        name.ends_with(".sum") || name.ends_with(".ratio") || name.ends_with(".pct");
    if (name.starts_with("smsp__sass_") && is_timeless) {
      patched.push_back(each);
    } else if (first == FirstPasses::kCold && std::ranges::count(kLeadIn, name) > 0) {
      lead_in.push_back(each);
    } else {
      rest.push_back(each);
    }
  }
  if (patched.empty()) {
    // One pass is not enough to warm the caches, so it is not spent.
    rest.insert(rest.end(), lead_in.begin(), lead_in.end());
    lead_in.clear();
  }
  return {patched, lead_in, rest};
}

// CUPTI 13.1 gives every suffix the unit of its base name, and 12.x garbles some rates.
std::string UnitOf(const MetricCatalog& catalog, const std::string& name, const char* cupti_unit) {
  if (name.find(".pct") != std::string::npos) return "%";
  const bool per_second = name.ends_with(".per_second");
  const bool per_cycle =
      name.ends_with(".peak_sustained") || name.find(".per_cycle_") != std::string::npos;
  if (!per_second && !per_cycle) return PlainUnit(cupti_unit);
  const auto base = catalog.Find(name.substr(0, name.find('.', name.find("__"))) + ".sum");
  const std::string unit = base ? base->unit : "";
  if (per_second) return unit == "cycle" ? "hz" : unit + "/s";
  // Warps that are summed over cycles have the unit "gpc_cyclewarp".
  const size_t cycle = unit.find("cycle");
  return cycle == std::string::npos ? unit + "/cycle" : unit.substr(cycle + sizeof "cycle" - 1);
}

// CUPTI 12 knows a base name only by a complete one: that of a counter, a ratio or a throughput.
std::vector<std::string> Spellings(const std::string& name) {
  if (name.find('.', name.find("__")) != std::string::npos) return {name};
  return {name, name + ".sum", name + ".ratio", name + ".avg.pct_of_peak_sustained_elapsed"};
}

const char* OrEmpty(const char* text) { return text != nullptr ? text : ""; }

}  // namespace

bool NeedsPatchedCode(std::string_view metric) {
  return metric.find("__sass_") != metric.npos && !metric.ends_with(".peak_sustained");
}

std::vector<std::string> MetricCatalog::Chips(const CuptiLibrary& cupti) {
  cupti.LoadCounterLibraries();
  auto params = KLT_CUPTI_PARAMS(CUpti_Profiler_Host_GetSupportedChips_Params);
  cupti.ProfilerHostGetSupportedChips(&params);
  return {params.ppChipNames, params.ppChipNames + params.numChips};
}

MetricCatalog::MetricCatalog(const CuptiLibrary& cupti, std::string chip,
                             std::vector<uint8_t> availability, CUpti_ProfilerType use)
    : cupti_(cupti), chip_(std::move(chip)), availability_(std::move(availability)) {
  // CUPTI 13.0 crashes on a name that is not in its list.
  const std::vector<std::string> chips = Chips(cupti_);
  if (std::find(chips.begin(), chips.end(), chip_) == chips.end()) {
    throw Failure(notice::kCountersFailed,
                  "CUPTI " + CuptiVersionText(cupti_.version()) + " does not know the chip '" +
                      chip_ + "'. It knows " + Join(chips, ", ") +
                      ". For a newer chip, set KERNELIGHT_CUPTI to a newer CUPTI.");
  }
  auto params = KLT_CUPTI_PARAMS(CUpti_Profiler_Host_Initialize_Params);
  params.profilerType = use;
  params.pChipName = chip_.c_str();
  params.pCounterAvailabilityImage = availability_.empty() ? nullptr : availability_.data();
  const CUptiResult result = cupti_.ProfilerHostInitialize.Try(&params);
  if (result == CUPTI_ERROR_NOT_SUPPORTED) {  // CUPTI 13.0 lists GV11B, and then refuses it.
    throw Failure(notice::kCountersFailed,
                  "CUPTI " + CuptiVersionText(cupti_.version()) + " has no metrics for " + chip_ +
                      ". Set KERNELIGHT_CUPTI to a CUPTI that supports this chip.");
  }
  if (result != CUPTI_SUCCESS) {
    throw cupti_.Explain(result, "cuptiProfilerHostInitialize", CuptiFeature::kCounters);
  }
  host_ = params.pHostObject;
}

MetricCatalog::~MetricCatalog() {
  auto params = KLT_CUPTI_PARAMS(CUpti_Profiler_Host_Deinitialize_Params);
  params.pHostObject = host_;
  cupti_.ProfilerHostDeinitialize.Try(&params);
}

std::vector<std::string> MetricCatalog::BaseNames() const {
  std::vector<std::string> names;
  for (const CUpti_MetricType type :
       {CUPTI_METRIC_TYPE_COUNTER, CUPTI_METRIC_TYPE_RATIO, CUPTI_METRIC_TYPE_THROUGHPUT}) {
    auto params = KLT_CUPTI_PARAMS(CUpti_Profiler_Host_GetBaseMetrics_Params);
    params.pHostObject = host_;
    params.metricType = type;
    cupti_.ProfilerHostGetBaseMetrics(&params);
    names.insert(names.end(), params.ppMetricNames, params.ppMetricNames + params.numMetrics);
  }
  std::sort(names.begin(), names.end());
  return names;
}

std::vector<std::string> MetricCatalog::Suffixes(const MetricDescription& base) const {
  auto params = KLT_CUPTI_PARAMS(CUpti_Profiler_Host_GetSubMetrics_Params);
  params.pHostObject = host_;
  params.metricType = base.type;
  for (const std::string& spelling : Spellings(base.name)) {
    params.pMetricName = spelling.c_str();
    if (cupti_.ProfilerHostGetSubMetrics.Try(&params) != CUPTI_SUCCESS) continue;
    return {params.ppSubMetrics, params.ppSubMetrics + params.numOfSubmetrics};
  }
  return {};
}

std::optional<MetricDescription> MetricCatalog::Find(const std::string& name) const {
  auto params = KLT_CUPTI_PARAMS(CUpti_Profiler_Host_GetMetricProperties_Params);
  params.pHostObject = host_;
  for (const std::string& spelling : Spellings(name)) {
    params.pMetricName = spelling.c_str();
    if (cupti_.ProfilerHostGetMetricProperties.Try(&params) != CUPTI_SUCCESS) continue;
    return MetricDescription{.name = name,
                             .unit = UnitOf(*this, name, OrEmpty(params.pDimUnit)),
                             .description = OrEmpty(params.pDescription),
                             .type = params.metricType};
  }
  return std::nullopt;
}

CounterConfig MetricCatalog::Configure(std::span<const char*> names, FirstPasses first) {
  for (std::vector<const char*>& group : GroupsInOrder(names, first)) {
    auto add = KLT_CUPTI_PARAMS(CUpti_Profiler_Host_ConfigAddMetrics_Params);
    add.pHostObject = host_;
    add.ppMetricNames = group.data();
    add.numMetrics = group.size();
    if (!group.empty()) cupti_.ProfilerHostConfigAddMetrics(&add);
  }

  auto size = KLT_CUPTI_PARAMS(CUpti_Profiler_Host_GetConfigImageSize_Params);
  size.pHostObject = host_;
  cupti_.ProfilerHostGetConfigImageSize(&size);
  CounterConfig config{.image = std::vector<uint8_t>(size.configImageSize)};

  auto image = KLT_CUPTI_PARAMS(CUpti_Profiler_Host_GetConfigImage_Params);
  image.pHostObject = host_;
  image.configImageSize = config.image.size();
  image.pConfigImage = config.image.data();
  cupti_.ProfilerHostGetConfigImage(&image);

  auto passes = KLT_CUPTI_PARAMS(CUpti_Profiler_Host_GetNumOfPasses_Params);
  passes.configImageSize = config.image.size();
  passes.pConfigImage = config.image.data();
  cupti_.ProfilerHostGetNumOfPasses(&passes);
  // Past some 600 metrics, CUPTI 13.0 schedules nothing and reports no error.
  if (passes.numOfPasses == 0) {
    throw Failure(notice::kCountersFailed, "CUPTI cannot schedule these " +
                                               std::to_string(names.size()) +
                                               " metrics in one run. Ask for fewer.");
  }
  config.passes = static_cast<uint32_t>(passes.numOfPasses);
  return config;
}

uint32_t MetricCatalog::BoundPatchedPasses(std::span<const char*> names) const {
  auto [patched, lead_in, rest] = GroupsInOrder(names, FirstPasses::kAsOthers);
  if (std::any_of(rest.begin(), rest.end(), NeedsPatchedCode)) return UINT32_MAX;
  return patched.empty() ? 0
                         : MetricCatalog(cupti_, chip_, availability_).Configure(patched).passes;
}

std::vector<double> MetricCatalog::Evaluate(std::span<const uint8_t> counter_data, size_t range,
                                            std::span<const char*> names) const {
  std::vector<double> values(names.size(), std::numeric_limits<double>::quiet_NaN());
  auto params = KLT_CUPTI_PARAMS(CUpti_Profiler_Host_EvaluateToGpuValues_Params);
  params.pHostObject = host_;
  params.pCounterDataImage = counter_data.data();
  params.counterDataImageSize = counter_data.size();
  params.rangeIndex = range;
  params.ppMetricNames = names.data();
  params.numMetrics = names.size();
  params.pMetricValues = values.data();
  cupti_.ProfilerHostEvaluateToGpuValues(&params);
  return values;
}

}  // namespace klt
