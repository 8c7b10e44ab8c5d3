// The Range Profiler API. The catalogue and the scheduling of passes are the real CUPTI's.
//
//   FAKE_CUPTI_RANGE_BYTES=N   what a range's counter data is first said to take
//   FAKE_CUPTI_NO_RANGES=1     kernels run unmeasured, and nothing says so
#include "tests/fake_cupti/profiler.h"

#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstring>
#include <fstream>
#include <mutex>
#include <span>
#include <string_view>
#include <thread>
#include <utility>

#include "tests/fake_cupti/fake_cupti.h"
#include "tests/fake_cupti/memory.h"

namespace klt::fake {
namespace {

template <typename Params, typename Body>
CUptiResult ServeProfiler(const char* function, Params* params, Body body) {
  return Serve(function, [&] {
    const std::lock_guard lock(TheProfilers().mutex);
    body(*params->pRangeProfilerObject);
  });
}

Range& RangeIn(const uint8_t* image, size_t index) {
  return reinterpret_cast<Range*>(const_cast<uint8_t*>(image))[index];
}

// The duration is the kernel's own, percentages are 50, and a count is the number of threads. Of
// the metrics that lack a pass, throughputs are wrong, as on a GPU, and percentages have no value.
double ValueOf(std::string_view metric, const Range& range) {
  const bool is_complete = std::popcount(range.passes_taken) == static_cast<int>(range.passes);
  if (range.is_mixed) return -1;
  if (metric.starts_with("gpu__time_duration")) return range.duration_ns;
  if (metric.ends_with("tex_aperture_sysmem.sum")) return range.host_accesses;
  if (metric.ends_with("tex_aperture_peer.sum")) return range.peer_accesses;
  if (metric.ends_with("mem_surface.sum")) return 0;
  if (metric.find("throughput") != metric.npos && !is_complete) return 1;
  // As on a GPU, CUPTI's own rates of L2 join the hits of one pass and the lookups of another.
  if (metric.starts_with("lts__") && metric.ends_with("_hit_rate.pct")) return 110;
  if (metric.ends_with("_hit_rate_realtime.ratio")) return is_complete ? 0.5 : NAN;
  if (metric.find(".pct") != metric.npos) return is_complete ? 50 : NAN;
  if (metric.ends_with(".per_second")) return 2e9;
  if (metric.ends_with(".peak_sustained")) return 1024;
  if (metric.find("__cycles_") != metric.npos) return 2 * range.duration_ns;
  return metric == "smsp__inst_executed.sum" ? range.instructions : range.threads;
}

}  // namespace

Profilers& TheProfilers() {
  static auto* const profilers = new Profilers;
  return *profilers;
}

void Configure(Profiler& profiler, std::span<const uint8_t> config) {
  CUpti_Profiler_Host_GetNumOfPasses_Params passes{};
  passes.structSize = CUpti_Profiler_Host_GetNumOfPasses_Params_STRUCT_SIZE;
  passes.configImageSize = config.size();
  passes.pConfigImage = const_cast<uint8_t*>(config.data());
  cuptiProfilerHostGetNumOfPasses(&passes);
  profiler.passes = profiler.replays ? 1 : passes.numOfPasses;
}

void Decode(Profiler& profiler) {
  const size_t room = profiler.image.size() / sizeof(Range);
  for (size_t i = 0; i < profiler.measured.size(); ++i) {
    if (i >= room) {
      ++profiler.dropped_ranges;
      continue;
    }
    Range& range = RangeIn(profiler.image.data(), i);
    const Range& measured = profiler.measured[i];
    if (range.passes == 0) range = measured;
    range.is_mixed |= range.threads != measured.threads;
    // As on a GPU, only a new object files the counts of patched code rightly.
    range.is_mixed |= !profiler.replays && profiler.patches && profiler.has_taken_pass &&
                      measured.passes_taken == 1;
    range.passes_taken |= measured.passes_taken;
  }
  profiler.measured.clear();
  profiler.has_taken_pass = true;
}

bool HasRangeProfiler() {
  const std::lock_guard lock(TheProfilers().mutex);
  return !TheProfilers().by_device.empty();
}

bool Cupti::Serialises(uint32_t device) {
  const std::lock_guard lock(TheProfilers().mutex);
  const auto found = TheProfilers().by_device.find(device);
  return found != TheProfilers().by_device.end() && found->second.started &&
         !found->second.has_user_ranges;
}

// Any other work during a kernel replay spoils the measurement. Kernel records spoil other passes.
bool Cupti::Replay(const Work& work, uint32_t device) {
  if (work.kind == Work::Kind::kKernel) ShowToSamplers(work);
  {
    const std::lock_guard lock(TheProfilers().mutex);
    const auto found = TheProfilers().by_device.find(device);
    if (found == TheProfilers().by_device.end() || !found->second.started) return false;
    if (Setting("FAKE_CUPTI_NO_RANGES", 0) != 0) return false;
    Profiler& profiler = found->second;
    // As on a GPU, CUPTI 12 measures single kernels only in a session.
    const bool is_old = Setting("FAKE_CUPTI_VERSION", 130001) < 130000;
    if (is_old && !profiler.is_session && !profiler.has_user_ranges) return false;
    const bool is_kernel = work.kind == Work::Kind::kKernel;
    if (profiler.replays && (!is_kernel || !profiler.measured.empty())) ++profiler.dropped_ranges;
    if (!is_kernel || profiler.dropped_ranges > 0) return false;
    if (!profiler.has_user_ranges || profiler.measured.empty()) {
      profiler.measured.push_back(
          {.passes_taken = uint64_t{1} << profiler.pass % 64, .passes = profiler.passes});
    }
    Range& range = profiler.measured.back();
    range.duration_ns += static_cast<double>(work.duration_ns);
    range.threads += ThreadsOf(work);
    range.host_accesses += work.prints || PlaceOf(work.counter) == Place::kHost ? 1 : 0;
    range.peer_accesses += PlaceOf(work.counter) == Place::kPeer ? 1 : 0;
    range.instructions +=
        ThreadsOf(work) * (work.instructions + (!profiler.replays && TracesKernels() ? 8 : 0));
    if (!profiler.replays) return false;
  }
  RestoreAllAfter([&] {
    std::this_thread::sleep_for(std::chrono::microseconds(Setting("FAKE_CUPTI_REPLAY_US", 1000)));
  });
  return true;
}

}  // namespace klt::fake

using namespace klt::fake;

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
  if (const char* file = std::getenv("FAKE_CUPTI_SLOW_START")) {
    static std::atomic<bool> is_torn_down = false;
    std::atexit([] { is_torn_down = true; });
    std::ofstream(file).close();
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    if (is_torn_down) std::abort();
  }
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
      const std::string_view metric = pParams->ppMetricNames[i];
      const uint8_t* image = pParams->pCounterDataImage;
      pParams->pMetricValues[i] = HoldsSamples(image)
                                      ? SampledValue(metric, image, pParams->rangeIndex)
                                      : ValueOf(metric, RangeIn(image, pParams->rangeIndex));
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
    if (!profiler.image.empty()) WaitForDevice(profiler.device);
    Decode(profiler);  // As on a GPU, a pass that nobody decoded still goes into the image.
    TheProfilers().by_device.erase(uint32_t{profiler.device});
  });
}

CUptiResult cuptiRangeProfilerGetCounterDataSize(
    CUpti_RangeProfiler_GetCounterDataSize_Params* pParams) {
  return ServeProfiler(__func__, pParams, [&](Profiler& profiler) {
    profiler.knows_metrics = true;
    profiler.patches =
        std::any_of(pParams->pMetricNames, pParams->pMetricNames + pParams->numMetrics,
                    [](std::string_view name) { return name.starts_with("smsp__sass_"); });
    pParams->counterDataSize = pParams->maxNumOfRanges * sizeof(Range);
    // Only the first question, so that no image is ever that large.
    static std::once_flag first;
    std::call_once(first, [&] {
      pParams->counterDataSize = Setting("FAKE_CUPTI_RANGE_BYTES", pParams->counterDataSize);
    });
  });
}

CUptiResult cuptiRangeProfilerCounterDataImageInitialize(
    CUpti_RangeProfiler_CounterDataImage_Initialize_Params* pParams) {
  if (!pParams->pRangeProfilerObject->knows_metrics) std::abort();  // The real one crashes.
  return Serve(__func__, [&] { std::memset(pParams->pCounterData, 0, pParams->counterDataSize); });
}

CUptiResult cuptiRangeProfilerSetConfig(CUpti_RangeProfiler_SetConfig_Params* pParams) {
  return ServeProfiler(__func__, pParams, [&](Profiler& profiler) {
    profiler.replays = pParams->replayMode == CUPTI_KernelReplay;
    Configure(profiler, {pParams->pConfig, pParams->configSize});
    // As on a GPU, only a new object heeds it.
    if (profiler.image.empty()) profiler.pass = pParams->passIndex;
    profiler.has_user_ranges = pParams->range == CUPTI_UserRange;
    profiler.image = {pParams->pCounterDataImage, pParams->counterDataImageSize};
  });
}

CUptiResult cuptiRangeProfilerStart(CUpti_RangeProfiler_Start_Params* pParams) {
  return ServeProfiler(__func__, pParams,
                       [](Profiler& profiler) { profiler.started = !profiler.has_user_ranges; });
}

CUptiResult cuptiRangeProfilerPushRange(CUpti_RangeProfiler_PushRange_Params* pParams) {
  return ServeProfiler(__func__, pParams, [](Profiler& profiler) { profiler.started = true; });
}

CUptiResult cuptiRangeProfilerPopRange(CUpti_RangeProfiler_PopRange_Params* pParams) {
  return ServeProfiler(__func__, pParams, [](Profiler& profiler) { profiler.started = false; });
}

CUptiResult cuptiRangeProfilerStop(CUpti_RangeProfiler_Stop_Params* pParams) {
  return ServeProfiler(__func__, pParams, [&](Profiler& profiler) {
    WaitForDevice(profiler.device);
    profiler.started = false;
    pParams->passIndex = ++profiler.pass % profiler.passes;
    pParams->isAllPassSubmitted = pParams->passIndex == 0 ? 1 : 0;
  });
}

CUptiResult cuptiRangeProfilerDecodeData(CUpti_RangeProfiler_DecodeData_Params* pParams) {
  return ServeProfiler(__func__, pParams, [&](Profiler& profiler) {
    Decode(profiler);
    pParams->numOfRangeDropped = std::exchange(profiler.dropped_ranges, 0);
  });
}

CUptiResult cuptiRangeProfilerGetCounterDataInfo(
    CUpti_RangeProfiler_GetCounterDataInfo_Params* pParams) {
  return Serve(__func__, [&] {
    size_t& count = pParams->numTotalRanges = 0;
    while (count < pParams->counterDataImageSize / sizeof(Range) &&
           RangeIn(pParams->pCounterDataImage, count).passes != 0) {
      ++count;
    }
  });
}
