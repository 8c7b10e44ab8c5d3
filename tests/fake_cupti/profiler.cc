// The Range Profiler API. The catalogue and the scheduling of passes are the real CUPTI's.
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

#include <chrono>
#include <cstring>
#include <map>
#include <mutex>
#include <string_view>
#include <thread>

#include "tests/fake_cupti/fake_cupti.h"

namespace klt::fake {
namespace {

// The counter data image.
struct Measurement {
  uint64_t ranges = 0;
  uint64_t dropped_ranges = 0;
  double duration_ns = 0;
  double threads = 0;
};

}  // namespace
}  // namespace klt::fake

struct CUpti_RangeProfiler_Object {
  uint32_t device = 0;
  bool knows_metrics = false;
  bool started = false;
  bool replays = true;  // Or else the caller runs the kernel once for each pass.
  size_t passes = 0;
  size_t pass = 0;
  uint8_t* image = nullptr;
  klt::fake::Measurement measurement{};
};

namespace klt::fake {
namespace {

struct Profilers {
  std::mutex mutex;
  std::map<uint32_t, CUpti_RangeProfiler_Object> by_device;
};

Profilers& TheProfilers() {
  static auto* const profilers = new Profilers;
  return *profilers;
}

template <typename Params, typename Body>
CUptiResult ServeProfiler(const char* function, Params* params, Body body) {
  return Serve(function, [&] {
    const std::lock_guard lock(TheProfilers().mutex);
    body(*params->pRangeProfilerObject);
  });
}

Measurement MeasurementIn(const uint8_t* image) {
  Measurement measurement;
  std::memcpy(&measurement, image, sizeof measurement);
  return measurement;
}

// The duration is the kernel's own, percentages are 50, and a count is the number of threads.
double ValueOf(std::string_view metric, const Measurement& measurement) {
  if (metric.starts_with("gpu__time_duration")) return measurement.duration_ns;
  if (metric.find(".pct") != std::string_view::npos) return 50;
  if (metric.ends_with(".per_second")) return 2e9;
  if (metric.ends_with(".peak_sustained")) return 1024;
  if (metric.find("__cycles_") != std::string_view::npos) return 2 * measurement.duration_ns;
  return measurement.threads;
}

}  // namespace

bool HasRangeProfiler() {
  const std::lock_guard lock(TheProfilers().mutex);
  return !TheProfilers().by_device.empty();
}

// One kernel fits into a range. Any other work while the profiler runs spoils the measurement.
bool Cupti::Replay(const Work& work, uint32_t device) {
  if (work.kind == Work::Kind::kKernel) ShowToSamplers(work);
  {
    const std::lock_guard lock(TheProfilers().mutex);
    const auto profiler = TheProfilers().by_device.find(device);
    if (profiler == TheProfilers().by_device.end() || !profiler->second.started) return false;
    Measurement& measurement = profiler->second.measurement;
    if (work.kind != Work::Kind::kKernel || measurement.ranges > 0) {
      ++measurement.dropped_ranges;
      return false;
    }
    measurement.ranges = 1;
    measurement.duration_ns = static_cast<double>(work.duration_ns);
    measurement.threads = 1;
    for (size_t i = 0; i < 3; ++i) measurement.threads *= 1.0 * work.grid[i] * work.block[i];
    if (!profiler->second.replays) return false;
  }
  std::this_thread::sleep_for(std::chrono::microseconds(Setting("FAKE_CUPTI_REPLAY_US", 1000)));
  return true;
}

}  // namespace klt::fake

using namespace klt::fake;
using Profiler = CUpti_RangeProfiler_Object;

CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params*) {
  return InjectedFault(__func__);
}

CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params* pParams) {
  const char* chip = std::getenv("FAKE_CUPTI_CHIP");
  return Serve(__func__, [&] { pParams->pChipName = chip != nullptr ? chip : "GH100"; });
}

CUptiResult cuptiProfilerDeviceSupported(CUpti_Profiler_DeviceSupported_Params* pParams) {
  return Serve(__func__, [&] {
    pParams->isSupported = pParams->architecture = pParams->sli = pParams->vGpu =
        pParams->confidentialCompute = pParams->cmp = pParams->wsl =
            CUPTI_PROFILER_CONFIGURATION_SUPPORTED;
  });
}

CUptiResult cuptiProfilerGetCounterAvailability(
    CUpti_Profiler_GetCounterAvailability_Params* pParams) {
  return Serve(__func__, [&] { pParams->counterAvailabilityImageSize = 8; });
}

CUptiResult cuptiProfilerHostInitialize(CUpti_Profiler_Host_Initialize_Params* pParams) {
  pParams->pCounterAvailabilityImage = nullptr;  // Only a GPU can make a valid one.
  return Forward(__func__, pParams);
}

#define FORWARD_HOST_CALL(name)                                                       \
  CUptiResult cuptiProfilerHost##name(CUpti_Profiler_Host_##name##_Params* pParams) { \
    return Forward(__func__, pParams);                                                \
  }
FORWARD_HOST_CALL(Deinitialize)
FORWARD_HOST_CALL(GetSupportedChips)
FORWARD_HOST_CALL(GetBaseMetrics)
FORWARD_HOST_CALL(GetSubMetrics)
FORWARD_HOST_CALL(GetMetricProperties)
FORWARD_HOST_CALL(ConfigAddMetrics)
FORWARD_HOST_CALL(GetConfigImageSize)
FORWARD_HOST_CALL(GetConfigImage)
FORWARD_HOST_CALL(GetNumOfPasses)

CUptiResult cuptiProfilerHostEvaluateToGpuValues(
    CUpti_Profiler_Host_EvaluateToGpuValues_Params* pParams) {
  return Serve(__func__, [&] {
    for (size_t i = 0; i < pParams->numMetrics; ++i) {
      pParams->pMetricValues[i] =
          ValueOf(pParams->ppMetricNames[i], MeasurementIn(pParams->pCounterDataImage));
    }
  });
}

CUptiResult cuptiRangeProfilerEnable(CUpti_RangeProfiler_Enable_Params* pParams) {
  return Serve(__func__, [&] {
    const std::lock_guard lock(TheProfilers().mutex);
    const uint32_t device = DeviceOf(pParams->ctx);
    const auto [profiler, is_new] = TheProfilers().by_device.emplace(device, Profiler{device});
    if (!is_new) return CUPTI_ERROR_HARDWARE_BUSY;
    pParams->pRangeProfilerObject = &profiler->second;
    return CUPTI_SUCCESS;
  });
}

CUptiResult cuptiRangeProfilerDisable(CUpti_RangeProfiler_Disable_Params* pParams) {
  return ServeProfiler(__func__, pParams, [](Profiler& profiler) {
    TheProfilers().by_device.erase(uint32_t{profiler.device});
  });
}

CUptiResult cuptiRangeProfilerGetCounterDataSize(
    CUpti_RangeProfiler_GetCounterDataSize_Params* pParams) {
  return ServeProfiler(__func__, pParams, [&](Profiler& profiler) {
    profiler.knows_metrics = true;
    pParams->counterDataSize = sizeof(Measurement);
  });
}

CUptiResult cuptiRangeProfilerCounterDataImageInitialize(
    CUpti_RangeProfiler_CounterDataImage_Initialize_Params* pParams) {
  if (!pParams->pRangeProfilerObject->knows_metrics) std::abort();  // The real one crashes.
  return Serve(__func__, [&] { std::memset(pParams->pCounterData, 0, pParams->counterDataSize); });
}

CUptiResult cuptiRangeProfilerSetConfig(CUpti_RangeProfiler_SetConfig_Params* pParams) {
  return ServeProfiler(__func__, pParams, [&](Profiler& profiler) {
    CUpti_Profiler_Host_GetNumOfPasses_Params passes{};
    passes.structSize = CUpti_Profiler_Host_GetNumOfPasses_Params_STRUCT_SIZE;
    passes.configImageSize = pParams->configSize;
    passes.pConfigImage = const_cast<uint8_t*>(pParams->pConfig);
    cuptiProfilerHostGetNumOfPasses(&passes);
    profiler.replays = pParams->replayMode == CUPTI_KernelReplay;
    profiler.passes = profiler.replays ? 1 : passes.numOfPasses;
    // As on a GPU, only a new object heeds it.
    if (profiler.image == nullptr) profiler.pass = pParams->passIndex;
    profiler.image = pParams->pCounterDataImage;
    profiler.measurement = MeasurementIn(profiler.image);
  });
}

CUptiResult cuptiRangeProfilerStart(CUpti_RangeProfiler_Start_Params* pParams) {
  return ServeProfiler(__func__, pParams, [](Profiler& profiler) {
    profiler.started = true;
    profiler.measurement.ranges = 0;
  });
}

CUptiResult cuptiRangeProfilerStop(CUpti_RangeProfiler_Stop_Params* pParams) {
  return ServeProfiler(__func__, pParams, [&](Profiler& profiler) {
    profiler.started = false;
    pParams->passIndex = ++profiler.pass % profiler.passes;
    pParams->isAllPassSubmitted = pParams->passIndex == 0 ? 1 : 0;
  });
}

CUptiResult cuptiRangeProfilerDecodeData(CUpti_RangeProfiler_DecodeData_Params* pParams) {
  return ServeProfiler(__func__, pParams, [&](Profiler& profiler) {
    std::memcpy(profiler.image, &profiler.measurement, sizeof(Measurement));
    pParams->numOfRangeDropped = profiler.measurement.dropped_ranges;
  });
}

CUptiResult cuptiRangeProfilerGetCounterDataInfo(
    CUpti_RangeProfiler_GetCounterDataInfo_Params* pParams) {
  return Serve(__func__,
               [&] { pParams->numTotalRanges = MeasurementIn(pParams->pCounterDataImage).ranges; });
}
