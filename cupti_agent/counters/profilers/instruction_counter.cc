#include "cupti_agent/counters/profilers/instruction_counter.h"

#include <algorithm>
#include <array>
#include <set>

namespace klt::agent {
namespace {

constexpr auto kMetrics = std::to_array<std::pair<const char*, const char*>>({
    {"smsp__sass_inst_executed", "inst"},
    {"smsp__sass_thread_inst_executed", "inst"},
    {"smsp__sass_thread_inst_executed_pred_on", "inst"},
    {"smsp__sass_sectors_mem_global", "sector"},
    {"smsp__sass_sectors_mem_global_ideal", "sector"},
    {"smsp__sass_sectors_mem_local", "sector"},
    {"smsp__sass_l1tex_tags_mem_global", ""},
    {"smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared", ""},
    {"smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared_ideal", ""},
    {"smsp__sass_branch_targets_threads_divergent", ""},
    {"smsp__sass_branch_targets_threads_uniform", ""},
});

// Once for the life of the process: a second configuration fails, even after the first is unset.
// Callers hold the gate, and recordings follow one another.
void ConfigureOnce(const CuptiLibrary& cupti, uint32_t device, const std::vector<uint64_t>& ids) {
  static auto* const configured = new std::set<uint32_t>;
  if (configured->contains(device)) return;
  std::vector<CUpti_SassMetrics_Config> configs;
  configs.reserve(ids.size());
  for (const uint64_t id : ids) configs.push_back({id, CUPTI_SASS_METRICS_OUTPUT_GRANULARITY_GPU});
  auto params = KLT_CUPTI_PARAMS(CUpti_SassMetricsSetConfig_Params);
  params.numOfMetricConfig = configs.size();
  params.pConfigs = configs.data();
  params.deviceIndex = device;
  cupti.SassMetricsSetConfig(&params);
  configured->insert(device);
}

}  // namespace

InstructionCounter::InstructionCounter(const CuptiLibrary& cupti, CUcontext context,
                                       uint32_t device, const std::string& chip, CubinStore& cubins)
    : cupti_(cupti), context_(context), cubins_(cubins) {
  for (const auto& [name, unit] : kMetrics) {
    auto find = KLT_CUPTI_PARAMS(CUpti_SassMetrics_GetProperties_Params);
    find.pChipName = chip.c_str();
    find.pMetricName = name;
    if (metrics_.empty()) {
      cupti_.SassMetricsGetProperties(&find);  // The others are of no use without the first.
    } else if (cupti_.SassMetricsGetProperties.Try(&find) != CUPTI_SUCCESS) {
      continue;
    }
    metrics_.push_back({name, unit});
    metric_ids_.push_back(find.metric.metricId);
  }
  ConfigureOnce(cupti_, device, metric_ids_);
  auto enable = KLT_CUPTI_PARAMS(CUpti_SassMetricsEnable_Params);
  enable.ctx = context_;
  enable.enableLazyPatching = 1;  // Or else it patches every kernel of the program.
  cupti_.SassMetricsEnable(&enable);
}

InstructionCounter::~InstructionCounter() {
  auto params = KLT_CUPTI_PARAMS(CUpti_SassMetricsDisable_Params);
  params.ctx = context_;
  cupti_.SassMetricsDisable.Tolerate(&params);
}

std::vector<InstructionValues> InstructionCounter::Finish() {
  auto size = KLT_CUPTI_PARAMS(CUpti_SassMetricsGetDataProperties_Params);
  size.ctx = context_;
  cupti_.SassMetricsGetDataProperties(&size);
  const size_t instances = size.numOfInstances;
  std::vector<CUpti_SassMetrics_Data> records(size.numOfPatchedInstructionRecords);
  std::vector<CUpti_SassMetrics_InstanceValue> values(records.size() * instances);
  for (size_t i = 0; i < records.size(); ++i) {
    records[i].structSize = sizeof records[i];
    records[i].pInstanceValues = values.data() + i * instances;
  }
  auto flush = KLT_CUPTI_PARAMS(CUpti_SassMetricsFlushData_Params);
  flush.ctx = context_;
  flush.numOfPatchedInstructionRecords = records.size();
  flush.numOfInstances = instances;
  flush.pMetricsData = records.data();
  if (!records.empty()) cupti_.SassMetricsFlushData(&flush);

  InstructionTable table({.method = InstructionMethod::kCounted, .metrics = metrics_});
  for (const CUpti_SassMetrics_Data& record : records) {
    for (size_t i = 0; i < instances; ++i) {
      const auto [id, value] = record.pInstanceValues[i];
      const auto metric = std::find(metric_ids_.begin(), metric_ids_.end(), id);
      if (metric == metric_ids_.end()) continue;
      table.Add(record.cubinCrc, record.functionName, record.pcOffset, metric - metric_ids_.begin(),
                value);
    }
  }
  std::vector<InstructionValues> functions = table.Functions();
  // Every kernel executes something, and CUPTI reports no error where it could not patch one.
  if (functions.front().offsets.empty()) {
    throw Failure(notice::kCountersFailed, "CUPTI counted no instruction.");
  }
  for (InstructionValues& function : functions) {
    function.cubin_id = cubins_.WholeId(static_cast<uint32_t>(function.cubin_id));
  }
  return functions;
}

}  // namespace klt::agent
