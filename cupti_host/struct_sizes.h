// The size that each of CUPTI's parameter structs states.
//
// A CUPTI takes a struct of its own size or of an earlier release's, and refuses a larger one. The
// sizes in NVIDIA's headers grow with the toolkit, so they would tie a build to CUPTIs at least as
// new. These end with the last field that the oldest release with that struct knows, and are the
// same in every build. tests/layouts/ checks them against each release.
#pragma once

#include <cupti.h>
#include <cupti_pcsampling.h>
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_sass_metrics.h>
#include <cupti_target.h>

#include <cstddef>

// A zeroed CUPTI parameter struct with its structSize set.
#define KLT_CUPTI_PARAMS(Type)                          \
  [] {                                                  \
    Type params{};                                      \
    params.structSize = ::klt::StructSize<Type>::value; \
    return params;                                      \
  }()

// The PC Sampling API spells that otherwise.
#define KLT_PC_SAMPLING_PARAMS(Type)              \
  [] {                                            \
    Type params{};                                \
    params.size = ::klt::StructSize<Type>::value; \
    return params;                                \
  }()

namespace klt {

// Incomplete for a struct that has no line below.
template <typename Params>
struct StructSize;

#define KLT_ENDS_WITH(Type, field)                                               \
  template <>                                                                    \
  struct StructSize<Type> {                                                      \
    static constexpr size_t value = offsetof(Type, field) + sizeof(Type::field); \
  }

// NOLINTBEGIN(bugprone-sizeof-expression): many last fields are pointers.
KLT_ENDS_WITH(CUpti_Device_GetChipName_Params, pChipName);
KLT_ENDS_WITH(CUpti_GetCubinCrcParams, cubinCrc);
KLT_ENDS_WITH(CUpti_PCSamplingConfigurationInfoParams, pPCSamplingConfigurationInfo);
KLT_ENDS_WITH(CUpti_PCSamplingDisableParams, ctx);
KLT_ENDS_WITH(CUpti_PCSamplingEnableParams, ctx);
KLT_ENDS_WITH(CUpti_PCSamplingGetDataParams, pcSamplingData);
KLT_ENDS_WITH(CUpti_PCSamplingGetNumStallReasonsParams, numStallReasons);
KLT_ENDS_WITH(CUpti_PCSamplingGetStallReasonsParams, stallReasons);
KLT_ENDS_WITH(CUpti_PCSamplingStartParams, ctx);
KLT_ENDS_WITH(CUpti_PCSamplingStopParams, ctx);
KLT_ENDS_WITH(CUpti_PmSampling_CounterDataImage_Initialize_Params, pCounterData);
KLT_ENDS_WITH(CUpti_PmSampling_CounterData_GetSampleInfo_Params, endTimestamp);
KLT_ENDS_WITH(CUpti_PmSampling_DecodeData_Params, overflow);
KLT_ENDS_WITH(CUpti_PmSampling_Disable_Params, pPmSamplingObject);
KLT_ENDS_WITH(CUpti_PmSampling_Enable_Params, pPmSamplingObject);
KLT_ENDS_WITH(CUpti_PmSampling_GetCounterAvailability_Params, pCounterAvailabilityImage);
KLT_ENDS_WITH(CUpti_PmSampling_GetCounterDataInfo_Params, numCompletedSamples);
KLT_ENDS_WITH(CUpti_PmSampling_GetCounterDataSize_Params, counterDataSize);
// CUPTI 12.6 lacks this field, and PmSampler cuts it off there.
KLT_ENDS_WITH(CUpti_PmSampling_SetConfig_Params, hwBufferAppendMode);
KLT_ENDS_WITH(CUpti_PmSampling_Start_Params, pPmSamplingObject);
KLT_ENDS_WITH(CUpti_PmSampling_Stop_Params, pPmSamplingObject);
KLT_ENDS_WITH(CUpti_Profiler_BeginPass_Params, ctx);
KLT_ENDS_WITH(CUpti_Profiler_BeginSession_Params, maxLaunchesPerPass);
KLT_ENDS_WITH(CUpti_Profiler_CounterDataImage_CalculateScratchBufferSize_Params,
              counterDataScratchBufferSize);
KLT_ENDS_WITH(CUpti_Profiler_CounterDataImage_InitializeScratchBuffer_Params,
              pCounterDataScratchBuffer);
KLT_ENDS_WITH(CUpti_Profiler_DeviceSupported_Params, api);
KLT_ENDS_WITH(CUpti_Profiler_DisableProfiling_Params, ctx);
KLT_ENDS_WITH(CUpti_Profiler_EnableProfiling_Params, ctx);
KLT_ENDS_WITH(CUpti_Profiler_EndPass_Params, allPassesSubmitted);
KLT_ENDS_WITH(CUpti_Profiler_EndSession_Params, ctx);
KLT_ENDS_WITH(CUpti_Profiler_FlushCounterData_Params, numTraceBytesDropped);
KLT_ENDS_WITH(CUpti_Profiler_GetCounterAvailability_Params, pCounterAvailabilityImage);
KLT_ENDS_WITH(CUpti_Profiler_Host_ConfigAddMetrics_Params, numMetrics);
KLT_ENDS_WITH(CUpti_Profiler_Host_Deinitialize_Params, pHostObject);
KLT_ENDS_WITH(CUpti_Profiler_Host_EvaluateToGpuValues_Params, pMetricValues);
KLT_ENDS_WITH(CUpti_Profiler_Host_GetBaseMetrics_Params, numMetrics);
KLT_ENDS_WITH(CUpti_Profiler_Host_GetConfigImageSize_Params, configImageSize);
KLT_ENDS_WITH(CUpti_Profiler_Host_GetConfigImage_Params, pConfigImage);
KLT_ENDS_WITH(CUpti_Profiler_Host_GetMetricProperties_Params, metricType);
KLT_ENDS_WITH(CUpti_Profiler_Host_GetNumOfPasses_Params, numOfPasses);
KLT_ENDS_WITH(CUpti_Profiler_Host_GetSubMetrics_Params, ppSubMetrics);
KLT_ENDS_WITH(CUpti_Profiler_Host_GetSupportedChips_Params, ppChipNames);
KLT_ENDS_WITH(CUpti_Profiler_Host_Initialize_Params, pHostObject);
KLT_ENDS_WITH(CUpti_Profiler_Initialize_Params, pPriv);
KLT_ENDS_WITH(CUpti_Profiler_PopRange_Params, ctx);
KLT_ENDS_WITH(CUpti_Profiler_PushRange_Params, rangeNameLength);
KLT_ENDS_WITH(CUpti_Profiler_SetConfig_Params, targetNestingLevel);
KLT_ENDS_WITH(CUpti_RangeProfiler_CounterDataImage_Initialize_Params, pCounterData);
KLT_ENDS_WITH(CUpti_RangeProfiler_DecodeData_Params, numOfRangeDropped);
KLT_ENDS_WITH(CUpti_RangeProfiler_Disable_Params, pRangeProfilerObject);
KLT_ENDS_WITH(CUpti_RangeProfiler_Enable_Params, pRangeProfilerObject);
KLT_ENDS_WITH(CUpti_RangeProfiler_GetCounterDataInfo_Params, numTotalRanges);
KLT_ENDS_WITH(CUpti_RangeProfiler_GetCounterDataSize_Params, counterDataSize);
KLT_ENDS_WITH(CUpti_RangeProfiler_PopRange_Params, pRangeProfilerObject);
KLT_ENDS_WITH(CUpti_RangeProfiler_PushRange_Params, pRangeName);
KLT_ENDS_WITH(CUpti_RangeProfiler_SetConfig_Params, targetNestingLevel);
KLT_ENDS_WITH(CUpti_RangeProfiler_Start_Params, pRangeProfilerObject);
KLT_ENDS_WITH(CUpti_RangeProfiler_Stop_Params, isAllPassSubmitted);
KLT_ENDS_WITH(CUpti_SassMetricsDisable_Params, numOfDroppedRecords);
KLT_ENDS_WITH(CUpti_SassMetricsEnable_Params, enableLazyPatching);
KLT_ENDS_WITH(CUpti_SassMetricsFlushData_Params, numOfInstances);
KLT_ENDS_WITH(CUpti_SassMetricsGetDataProperties_Params, numOfInstances);
KLT_ENDS_WITH(CUpti_SassMetricsSetConfig_Params, deviceIndex);
KLT_ENDS_WITH(CUpti_SassMetrics_GetProperties_Params, metric);
KLT_ENDS_WITH(CUpti_SubscriberParams, oldSubscriberSize);
// NOLINTEND(bugprone-sizeof-expression)
#undef KLT_ENDS_WITH

}  // namespace klt
