#include "cupti_host/counter_access.h"

#include <array>
#include <utility>

namespace klt {
namespace {

void InitializeProfiler(const CuptiLibrary& cupti) {
  cupti.LoadCounterLibraries();
  // Repeating this is harmless. It is never undone: a second cuptiProfilerDeInitialize crashes.
  auto params = KLT_CUPTI_PARAMS(CUpti_Profiler_Initialize_Params);
  cupti.ProfilerInitialize(&params);
}

// The first call gives the size.
template <typename Function, typename Params>
std::vector<uint8_t> FetchAvailability(const Function& fetch, Params params) {
  fetch(&params);
  std::vector<uint8_t> image(params.counterAvailabilityImageSize);
  params.pCounterAvailabilityImage = image.data();
  fetch(&params);
  return image;
}

}  // namespace

std::string ChipName(const CuptiLibrary& cupti, uint32_t device) {
  InitializeProfiler(cupti);
  auto params = KLT_CUPTI_PARAMS(CUpti_Device_GetChipName_Params);
  params.deviceIndex = device;
  cupti.DeviceGetChipName(&params);
  return params.pChipName != nullptr ? params.pChipName : "";
}

void CheckCounterSupport(const CuptiLibrary& cupti, uint32_t device) {
  InitializeProfiler(cupti);
  auto support = KLT_CUPTI_PARAMS(CUpti_Profiler_DeviceSupported_Params);
  support.cuDevice = static_cast<CUdevice>(device);
  support.api = CUPTI_PROFILER_RANGE_PROFILING;
  // The query itself can fail under MIG, where counters may still work.
  if (cupti.ProfilerDeviceSupported.Try(&support) != CUPTI_SUCCESS) return;
  const auto obstacles = std::to_array<std::pair<CUpti_Profiler_Support_Level, const char*>>({
      {support.architecture,
       "this CUPTI does not support its architecture. Set KERNELIGHT_CUPTI to one that does"},
      {support.sli, "SLI is on. Turn it off"},
      {support.vGpu, "it is a virtual GPU. Have enable_profiling set for it on the hypervisor"},
      {support.confidentialCompute, "confidential computing is on. Use a GPU without it"},
      {support.cmp, "it is a mining card. Use another GPU"},
      {support.wsl,
       "WSL blocks them. Allow counters for all users in the NVIDIA Control Panel on Windows"},
  });
  for (const auto& [level, reason] : obstacles) {
    if (level == CUPTI_PROFILER_CONFIGURATION_UNSUPPORTED ||
        level == CUPTI_PROFILER_CONFIGURATION_DISABLED) {
      throw Failure(notice::kCountersFailed,
                    "GPU " + std::to_string(device) + " gives no counters: " + reason + ".");
    }
  }
}

std::vector<uint8_t> CounterAvailability(const CuptiLibrary& cupti, CUcontext context) {
  auto params = KLT_CUPTI_PARAMS(CUpti_Profiler_GetCounterAvailability_Params);
  params.ctx = context;
  return FetchAvailability(cupti.ProfilerGetCounterAvailability, params);
}

std::vector<uint8_t> SamplingAvailability(const CuptiLibrary& cupti, uint32_t device) {
  auto params = KLT_CUPTI_PARAMS(CUpti_PmSampling_GetCounterAvailability_Params);
  params.deviceIndex = device;
  return FetchAvailability(cupti.PmSamplingGetCounterAvailability, params);
}

}  // namespace klt
