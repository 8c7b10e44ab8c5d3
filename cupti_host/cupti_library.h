// The one seam to CUPTI. Nothing links it: it is opened at run time, which is also how the tests
// put their fake in its place.
#pragma once

#include <cupti.h>
#include <cupti_pcsampling.h>
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_sass_metrics.h>
#include <cupti_target.h>
#include <dlfcn.h>

#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "common/base/failure.h"
#include "cupti_host/struct_sizes.h"

namespace klt {

// What an error from a CUPTI function costs the user.
enum class CuptiFeature { kTracing, kCounters };

struct OpenedCupti;

class CuptiLibrary {
 public:
  template <typename Pointer>
  class Function {
   public:
    Function(const CuptiLibrary* library, const char* name, CuptiFeature feature)
        : library_(library),
          name_(name),
          feature_(feature),
          pointer_(reinterpret_cast<Pointer>(dlsym(library->handle_, name))) {}

    bool exists() const { return pointer_ != nullptr; }

    template <typename... Arguments>
    CUptiResult Try(Arguments... arguments) const {
      return exists() ? pointer_(arguments...) : CUPTI_ERROR_API_NOT_IMPLEMENTED;
    }

    // Throws a Failure that explains any error.
    template <typename... Arguments>
    void operator()(Arguments... arguments) const {
      const CUptiResult result = Try(arguments...);
      if (result != CUPTI_SUCCESS) throw library_->Explain(result, name_, feature_);
    }

    // The same, for switching one CUDA call on. Returns false for one that CUPTI has a name for
    // and refuses, as 13.2 does on the driver of CUDA 13.0.
    template <typename... Arguments>
    bool IfKnown(Arguments... arguments) const {
      const CUptiResult result = Try(arguments...);
      if (result == CUPTI_ERROR_INVALID_PARAMETER) return false;
      if (result != CUPTI_SUCCESS) throw library_->Explain(result, name_, feature_);
      return true;
    }

    // For a call that the recording can do without: an error is kept for TakeToleratedFailures.
    template <typename... Arguments>
    bool Tolerate(Arguments... arguments) const {
      const CUptiResult result = Try(arguments...);
      if (result != CUPTI_SUCCESS) library_->KeepTolerated({name_, result, feature_});
      return result == CUPTI_SUCCESS;
    }

   private:
    const CuptiLibrary* library_;
    const char* name_;
    CuptiFeature feature_;
    Pointer pointer_;
  };

  // Opens the best CUPTI that fits on the first call. It is never closed: CUPTI 13.0 leaves
  // dangling pointers in the driver if it is. `driver_version` is 0 without a driver. Throws.
  static const CuptiLibrary& Load(uint32_t driver_version);

  const std::string& path() const { return path_; }
  uint32_t version() const { return version_; }
  uint32_t driver_version() const { return driver_version_; }

  // One of the libraries that come with CUPTI. Null if it is not there.
  void* OpenSibling(const char* name) const;
  // CUPTI opens these by bare name and has no run path, so they must be loaded already.
  void LoadCounterLibraries() const;

  Failure Explain(CUptiResult result, const char* function, CuptiFeature feature) const;
  // Each function's first error, once in the life of the process.
  std::vector<Failure> TakeToleratedFailures() const;

 private:
  struct Tolerated {
    const char* function;
    CUptiResult result;
    CuptiFeature feature;
  };

  CuptiLibrary(const OpenedCupti& opened, uint32_t driver_version);
  void KeepTolerated(const Tolerated& error) const;

  void* handle_;  // Declared before the functions, which look themselves up in it.
  uint32_t driver_version_;
  uint32_t version_;
  std::string path_;

  mutable std::mutex tolerated_mutex_;
  mutable std::vector<Tolerated> tolerated_;
  mutable size_t tolerated_taken_ = 0;

 public:
  // NOLINTBEGIN(bugprone-macro-parentheses): the argument is the name being declared.
#define KLT_TRACING(name) \
  Function<decltype(&::cupti##name)> name { this, "cupti" #name, CuptiFeature::kTracing }
#define KLT_COUNTERS(name) \
  Function<decltype(&::cupti##name)> name { this, "cupti" #name, CuptiFeature::kCounters }
  // NOLINTEND(bugprone-macro-parentheses)
  KLT_TRACING(GetResultString);
  KLT_TRACING(GetCallbackName);
  KLT_TRACING(GetDeviceId);
  KLT_TRACING(GetContextId);
  KLT_TRACING(GetStreamIdEx);
  KLT_TRACING(GetGraphNodeId);
  KLT_TRACING(GetGraphExecId);
  KLT_TRACING(Subscribe);
  KLT_TRACING(Subscribe_v2);
  KLT_TRACING(Unsubscribe);
  KLT_TRACING(EnableCallback);
  KLT_TRACING(SetThreadIdType);
  KLT_TRACING(ActivityRegisterTimestampCallback);
  KLT_TRACING(ActivityRegisterCallbacks);
  KLT_TRACING(ActivitySetAttribute);
  KLT_TRACING(ActivityEnable);
  KLT_TRACING(ActivityConfigureUnifiedMemoryCounter);
  KLT_TRACING(ActivityEnableDeviceGraph);
  KLT_TRACING(ActivityDisable);
  KLT_TRACING(ActivityEnableRuntimeApi);
  KLT_TRACING(ActivityEnableDriverApi);
  KLT_TRACING(ActivityFlushAll);
  KLT_TRACING(ActivityGetNextRecord);
  KLT_TRACING(ActivityGetNumDroppedRecords);
  KLT_COUNTERS(DeviceGetChipName);
  KLT_COUNTERS(ProfilerInitialize);
  KLT_COUNTERS(ProfilerDeviceSupported);
  KLT_COUNTERS(ProfilerGetCounterAvailability);
  KLT_COUNTERS(ProfilerHostInitialize);
  KLT_COUNTERS(ProfilerHostDeinitialize);
  KLT_COUNTERS(ProfilerHostGetSupportedChips);
  KLT_COUNTERS(ProfilerHostGetBaseMetrics);
  KLT_COUNTERS(ProfilerHostGetSubMetrics);
  KLT_COUNTERS(ProfilerHostGetMetricProperties);
  KLT_COUNTERS(ProfilerHostConfigAddMetrics);
  KLT_COUNTERS(ProfilerHostGetConfigImageSize);
  KLT_COUNTERS(ProfilerHostGetConfigImage);
  KLT_COUNTERS(ProfilerHostGetNumOfPasses);
  KLT_COUNTERS(ProfilerHostEvaluateToGpuValues);
  KLT_COUNTERS(RangeProfilerEnable);
  KLT_COUNTERS(RangeProfilerDisable);
  KLT_COUNTERS(RangeProfilerGetCounterDataSize);
  KLT_COUNTERS(RangeProfilerCounterDataImageInitialize);
  KLT_COUNTERS(RangeProfilerSetConfig);
  KLT_COUNTERS(RangeProfilerStart);
  KLT_COUNTERS(RangeProfilerStop);
  KLT_COUNTERS(RangeProfilerPushRange);
  KLT_COUNTERS(RangeProfilerPopRange);
  KLT_COUNTERS(RangeProfilerDecodeData);
  KLT_COUNTERS(RangeProfilerGetCounterDataInfo);
  KLT_COUNTERS(ProfilerCounterDataImageCalculateScratchBufferSize);
  KLT_COUNTERS(ProfilerCounterDataImageInitializeScratchBuffer);
  KLT_COUNTERS(ProfilerBeginSession);
  KLT_COUNTERS(ProfilerEndSession);
  KLT_COUNTERS(ProfilerSetConfig);
  KLT_COUNTERS(ProfilerBeginPass);
  KLT_COUNTERS(ProfilerEndPass);
  KLT_COUNTERS(ProfilerEnableProfiling);
  KLT_COUNTERS(ProfilerDisableProfiling);
  KLT_COUNTERS(ProfilerPushRange);
  KLT_COUNTERS(ProfilerPopRange);
  KLT_COUNTERS(ProfilerFlushCounterData);
  KLT_COUNTERS(GetCubinCrc);
  KLT_COUNTERS(PCSamplingEnable);
  KLT_COUNTERS(PCSamplingDisable);
  KLT_COUNTERS(PCSamplingGetNumStallReasons);
  KLT_COUNTERS(PCSamplingGetStallReasons);
  KLT_COUNTERS(PCSamplingSetConfigurationAttribute);
  KLT_COUNTERS(PCSamplingStart);
  KLT_COUNTERS(PCSamplingStop);
  KLT_COUNTERS(PCSamplingGetData);
  KLT_COUNTERS(SassMetricsGetProperties);
  KLT_COUNTERS(SassMetricsSetConfig);
  KLT_COUNTERS(SassMetricsEnable);
  KLT_COUNTERS(SassMetricsDisable);
  KLT_COUNTERS(SassMetricsGetDataProperties);
  KLT_COUNTERS(SassMetricsFlushData);
  KLT_COUNTERS(PmSamplingGetCounterAvailability);
  KLT_COUNTERS(PmSamplingEnable);
  KLT_COUNTERS(PmSamplingDisable);
  KLT_COUNTERS(PmSamplingSetConfig);
  KLT_COUNTERS(PmSamplingGetCounterDataSize);
  KLT_COUNTERS(PmSamplingCounterDataImageInitialize);
  KLT_COUNTERS(PmSamplingStart);
  KLT_COUNTERS(PmSamplingStop);
  KLT_COUNTERS(PmSamplingDecodeData);
  KLT_COUNTERS(PmSamplingGetCounterDataInfo);
  KLT_COUNTERS(PmSamplingCounterDataGetSampleInfo);
#undef KLT_TRACING
#undef KLT_COUNTERS
};

}  // namespace klt
