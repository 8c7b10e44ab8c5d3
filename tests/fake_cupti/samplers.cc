// The PC Sampling and SASS Metrics APIs. As on a GPU, they give nothing, and no error, in the wrong
// company.
#include <cupti.h>
// After cupti.h, whose types they use.
#include <cupti_pcsampling.h>
#include <cupti_sass_metrics.h>

#include <cstdio>
#include <cstring>
#include <vector>

#include "tests/fake_cupti/fake_cupti.h"

namespace klt::fake {
namespace {

constexpr uint64_t kCrc = 0x1234'5678'9ABC'DEF0;
constexpr auto kReasons = std::to_array(
    {"smsp__pcsamp_sample_count", "smsp__pcsamp_warps_issue_stalled_long_scoreboard"});

// The agent holds all other threads while it uses these.
struct Samplers {
  std::string kernel;  // That ran last.
  CUpti_PCSamplingData* pc_buffer = nullptr;
  bool samples_pcs = false;
  bool has_pc_samples = false;
  std::vector<uint64_t> sass_metrics;
  bool counts = false;
  bool has_counts = false;
};

Samplers& State() {
  static auto* const samplers = new Samplers;
  return *samplers;
}

}  // namespace

void ShowToSamplers(const Work& kernel) {
  ShowToPmSampler(kernel);
  Samplers& state = State();
  if (!state.samples_pcs && !state.counts) return;
  state.kernel = kernel.name;
  const bool is_alone = !HasRangeProfiler() && state.samples_pcs != state.counts;
  state.has_pc_samples = state.samples_pcs && is_alone && TracesKernels();
  state.has_counts = state.counts && is_alone && !TracesKernels();
}

}  // namespace klt::fake

using namespace klt::fake;

// The body of a function with one parameter, pParams.
#define SERVE(...) return Serve(__func__, [&] { __VA_ARGS__; })

CUptiResult cuptiGetCubinCrc(CUpti_GetCubinCrcParams* pParams) { SERVE(pParams->cubinCrc = kCrc); }

CUptiResult cuptiPCSamplingEnable(CUpti_PCSamplingEnableParams*) { SERVE(); }
CUptiResult cuptiPCSamplingDisable(CUpti_PCSamplingDisableParams*) {
  SERVE(State().samples_pcs = false);
}
CUptiResult cuptiPCSamplingGetNumStallReasons(CUpti_PCSamplingGetNumStallReasonsParams* pParams) {
  SERVE(*pParams->numStallReasons = kReasons.size());
}
CUptiResult cuptiPCSamplingGetStallReasons(CUpti_PCSamplingGetStallReasonsParams* pParams) {
  return Serve(__func__, [&] {
    for (uint32_t i = 0; i < kReasons.size(); ++i) {
      pParams->stallReasonIndex[i] = 10 + i;
      std::snprintf(pParams->stallReasons[i], CUPTI_STALL_REASON_STRING_SIZE, "%s", kReasons[i]);
    }
  });
}
CUptiResult cuptiPCSamplingSetConfigurationAttribute(
    CUpti_PCSamplingConfigurationInfoParams* pParams) {
  const auto& first = pParams->pPCSamplingConfigurationInfo->attributeData;
  SERVE(State().pc_buffer =
            static_cast<CUpti_PCSamplingData*>(first.samplingDataBufferData.samplingDataBuffer));
}
CUptiResult cuptiPCSamplingStart(CUpti_PCSamplingStartParams*) {
  SERVE(State().samples_pcs = true);
}
// Seven samples at the second instruction.
CUptiResult cuptiPCSamplingStop(CUpti_PCSamplingStopParams*) {
  return Serve(__func__, [] {
    if (!State().has_pc_samples) return;
    State().pc_buffer->totalNumPcs = 1;
    CUpti_PCSamplingPCData& record = *State().pc_buffer->pPcData;
    record.cubinCrc = kCrc;
    record.pcOffset = 16;
    record.functionName = State().kernel.data();
    record.stallReasonCount = kReasons.size();
    for (uint32_t i = 0; i < kReasons.size(); ++i) record.stallReason[i] = {10 + i, 7};
  });
}
CUptiResult cuptiPCSamplingGetData(CUpti_PCSamplingGetDataParams*) { SERVE(); }

CUptiResult cuptiSassMetricsGetProperties(CUpti_SassMetrics_GetProperties_Params* pParams) {
  SERVE(pParams->metric.metricId = std::hash<std::string_view>()(pParams->pMetricName));
}
CUptiResult cuptiSassMetricsSetConfig(CUpti_SassMetricsSetConfig_Params* pParams) {
  if (!State().sass_metrics.empty()) return CUPTI_ERROR_OUT_OF_MEMORY;
  SERVE(State().sass_metrics = {pParams->pConfigs->metricId});
}
CUptiResult cuptiSassMetricsEnable(CUpti_SassMetricsEnable_Params*) {
  SERVE(State().counts = true);
}
CUptiResult cuptiSassMetricsDisable(CUpti_SassMetricsDisable_Params*) {
  SERVE(State().counts = false);
}
CUptiResult cuptiSassMetricsGetDataProperties(CUpti_SassMetricsGetDataProperties_Params* pParams) {
  SERVE(pParams->numOfPatchedInstructionRecords = 2, pParams->numOfInstances = 1);
}
// Two instructions, each executed three times.
CUptiResult cuptiSassMetricsFlushData(CUpti_SassMetricsFlushData_Params* pParams) {
  return Serve(__func__, [&] {
    for (uint32_t i = 0; i < 2; ++i) {
      CUpti_SassMetrics_Data& record = pParams->pMetricsData[i];
      record.cubinCrc = static_cast<uint32_t>(kCrc);
      record.functionName = State().kernel.c_str();
      record.pcOffset = 16 * i;
      *record.pInstanceValues = {State().sass_metrics.front(), State().has_counts ? 3U : 0U};
    }
  });
}
