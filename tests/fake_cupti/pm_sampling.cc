// The PM Sampling API. A sample's values follow from the kernels that ran in it. As on a GPU, the
// first sample's start is garbage, and nothing comes after an overflow or a full image.
//
//   FAKE_CUPTI_SAMPLE_BYTES=N   what a sample takes of the hardware's buffer, 4096 by default
//   FAKE_CUPTI_DECODE_NS=N      how long decoding takes for each sample
//   FAKE_CUPTI_PROMPT_HOST=1    sampling starts just before its last kernel and stops just after,
//                               however long the host was held up around it
#include <cupti.h>
// After cupti.h, whose types it uses.
#include <cupti_pmsampling.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "tests/fake_cupti/fake_cupti.h"

namespace klt::fake {
namespace {

constexpr uint64_t kMagic = 0x7FF8'504D'504D'504D;  // As a range's duration, it would be NaN.

// An image is a header and then the samples.
struct Header {
  uint64_t magic = kMagic;
  size_t count = 0;
};
struct Sample {
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  double busy_ns = 0;
  double instructions = 0;
};

struct Run {
  int64_t start_ns;
  int64_t end_ns;
  double instructions;
};

}  // namespace
}  // namespace klt::fake

struct CUpti_PmSampling_Object {
  size_t device = 0;
  const uint8_t* config = nullptr;
  int64_t interval_ns = 1;
  int64_t capacity = 0;
  int64_t decoded_until_ns = 0;
  int64_t stopped_ns = INT64_MAX;
  bool is_first = true;
  bool is_broken = false;
};

namespace klt::fake {
namespace {

struct Sampling {
  std::mutex mutex;
  std::map<size_t, CUpti_PmSampling_Object> by_device;
  std::map<uint32_t, int64_t> stream_idle_ns;
  std::deque<Run> runs;
};

Sampling& SamplingState() {
  static auto* const sampling = new Sampling;
  return *sampling;
}

Header& HeaderOf(const uint8_t* image) {
  return *reinterpret_cast<Header*>(const_cast<uint8_t*>(image));
}
Sample& SampleIn(const uint8_t* image, size_t index) {
  return reinterpret_cast<Sample*>(&HeaderOf(image) + 1)[index];
}

Sample SampleOf(int64_t start_ns, int64_t end_ns) {
  Sample sample{start_ns, end_ns};
  std::deque<Run>& runs = SamplingState().runs;
  while (!runs.empty() && runs.front().end_ns < start_ns) runs.pop_front();
  for (const Run& run : runs) {
    if (run.start_ns > end_ns + 1'000'000) break;
    const auto shared_ns =
        static_cast<double>(std::min(end_ns, run.end_ns) - std::max(start_ns, run.start_ns));
    if (shared_ns <= 0) continue;
    sample.busy_ns += shared_ns;
    sample.instructions +=
        run.instructions * shared_ns / static_cast<double>(run.end_ns - run.start_ns);
  }
  return sample;
}

void Stop(CUpti_PmSampling_Object& sampler) {
  sampler.stopped_ns = NowNs();
  if (Setting("FAKE_CUPTI_PROMPT_HOST", 0) == 0 || SamplingState().runs.empty()) return;
  const Run& run = SamplingState().runs.back();
  // A host that was held up as it timed the kernel asks for an interval longer than the kernel.
  const int64_t idle_ns = 2 * sampler.interval_ns;
  std::this_thread::sleep_for(std::chrono::nanoseconds(run.end_ns + idle_ns - NowNs()));
  sampler.decoded_until_ns = std::max(sampler.decoded_until_ns, run.start_ns - idle_ns);
  sampler.stopped_ns = run.end_ns + idle_ns;
}

CUptiResult Decode(CUpti_PmSampling_DecodeData_Params& params) {
  CUpti_PmSampling_Object& sampler = *params.pPmSamplingObject;
  [[maybe_unused]] const volatile uint8_t still_there = *sampler.config;  // CUPTI reads it again.
  const int64_t waiting =
      (std::min(NowNs(), sampler.stopped_ns) - sampler.decoded_until_ns) / sampler.interval_ns;
  if (sampler.is_broken || waiting > sampler.capacity) {
    sampler.is_broken = true;
    params.overflow = 1;
    return CUPTI_ERROR_OUT_OF_MEMORY;
  }
  const size_t room = (params.counterDataImageSize - sizeof(Header)) / sizeof(Sample);
  size_t& count = HeaderOf(params.pCounterDataImage).count;
  for (; count < std::min<size_t>(waiting, room); ++count) {
    const int64_t start_ns = sampler.decoded_until_ns;
    sampler.decoded_until_ns += sampler.interval_ns;
    Sample& sample = SampleIn(params.pCounterDataImage, count);
    sample = SampleOf(start_ns, sampler.decoded_until_ns);
    if (std::exchange(sampler.is_first, false)) sample.start_ns -= 300'000'000;
  }
  sampler.is_broken = count == room;
  params.decodeStopReason = sampler.is_broken
                                ? CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL
                                : CUPTI_PM_SAMPLING_DECODE_STOP_REASON_OTHER;
  return CUPTI_SUCCESS;
}

template <typename Body>
CUptiResult ServeSampler(const char* function, Body body) {
  return Serve(function, [&] {
    const std::lock_guard lock(SamplingState().mutex);
    return body();
  });
}

}  // namespace

void ShowToPmSampler(const Work& kernel) {
  const std::lock_guard lock(SamplingState().mutex);
  if (SamplingState().by_device.empty()) return;
  int64_t& idle_ns = SamplingState().stream_idle_ns[kernel.stream];
  const int64_t start_ns = std::max(idle_ns, NowNs());
  idle_ns = start_ns + kernel.duration_ns;
  SamplingState().runs.push_back({start_ns, idle_ns, ThreadsOf(kernel) * kernel.instructions});
}

bool HoldsSamples(const uint8_t* image) { return HeaderOf(image).magic == kMagic; }

// While a kernel runs the SMs are active throughout, and other percentages are 50.
double SampledValue(std::string_view metric, const uint8_t* image, size_t sample) {
  const Sample& values = SampleIn(image, sample);
  if (metric.find(".pct") == metric.npos) return values.instructions;
  const double busy = values.busy_ns / static_cast<double>(values.end_ns - values.start_ns);
  return std::min(busy, 1.0) * (metric.starts_with("sm__cycles_active") ? 100 : 50);
}

}  // namespace klt::fake

using namespace klt::fake;

CUptiResult cuptiPmSamplingGetCounterAvailability(
    CUpti_PmSampling_GetCounterAvailability_Params* pParams) {
  return Serve(__func__, [&] { pParams->counterAvailabilityImageSize = 8; });
}

CUptiResult cuptiPmSamplingEnable(CUpti_PmSampling_Enable_Params* pParams) {
  if (HasRangeProfiler()) return CUPTI_ERROR_HARDWARE_BUSY;
  return ServeSampler(__func__, [&] {
    const size_t device = pParams->deviceIndex;
    const auto [sampler, is_new] =
        SamplingState().by_device.emplace(device, CUpti_PmSampling_Object{device});
    pParams->pPmSamplingObject = &sampler->second;
    return is_new ? CUPTI_SUCCESS : CUPTI_ERROR_HARDWARE_BUSY;
  });
}

CUptiResult cuptiPmSamplingDisable(CUpti_PmSampling_Disable_Params* pParams) {
  return ServeSampler(__func__, [&] {
    SamplingState().by_device.erase(size_t{pParams->pPmSamplingObject->device});
  });
}

CUptiResult cuptiPmSamplingSetConfig(CUpti_PmSampling_SetConfig_Params* pParams) {
  return ServeSampler(__func__, [&] {
    CUpti_PmSampling_Object& sampler = *pParams->pPmSamplingObject;
    sampler.config = pParams->pConfig;
    sampler.interval_ns = static_cast<int64_t>(pParams->samplingInterval);
    sampler.capacity = static_cast<int64_t>(pParams->hardwareBufferSize) /
                       Setting("FAKE_CUPTI_SAMPLE_BYTES", 4096);
  });
}

CUptiResult cuptiPmSamplingGetCounterDataSize(CUpti_PmSampling_GetCounterDataSize_Params* pParams) {
  return Serve(__func__, [&] {
    pParams->counterDataSize = sizeof(Header) + pParams->maxSamples * sizeof(Sample);
  });
}

CUptiResult cuptiPmSamplingCounterDataImageInitialize(
    CUpti_PmSampling_CounterDataImage_Initialize_Params* pParams) {
  return Serve(__func__, [&] { HeaderOf(pParams->pCounterData) = {}; });
}

CUptiResult cuptiPmSamplingStart(CUpti_PmSampling_Start_Params* pParams) {
  return ServeSampler(__func__, [&] {
    CUpti_PmSampling_Object& sampler = *pParams->pPmSamplingObject;
    sampler.decoded_until_ns = NowNs() - sampler.interval_ns;
  });
}

CUptiResult cuptiPmSamplingStop(CUpti_PmSampling_Stop_Params* pParams) {
  return ServeSampler(__func__, [&] { Stop(*pParams->pPmSamplingObject); });
}

CUptiResult cuptiPmSamplingDecodeData(CUpti_PmSampling_DecodeData_Params* pParams) {
  const CUptiResult result = ServeSampler(__func__, [&] { return Decode(*pParams); });
  std::this_thread::sleep_for(std::chrono::nanoseconds(HeaderOf(pParams->pCounterDataImage).count *
                                                       Setting("FAKE_CUPTI_DECODE_NS", 0)));
  return result;
}

CUptiResult cuptiPmSamplingGetCounterDataInfo(CUpti_PmSampling_GetCounterDataInfo_Params* pParams) {
  return Serve(__func__,
               [&] { pParams->numCompletedSamples = HeaderOf(pParams->pCounterDataImage).count; });
}

CUptiResult cuptiPmSamplingCounterDataGetSampleInfo(
    CUpti_PmSampling_CounterData_GetSampleInfo_Params* pParams) {
  return Serve(__func__, [&] {
    const Sample& sample = SampleIn(pParams->pCounterDataImage, pParams->sampleIndex);
    pParams->startTimestamp = sample.start_ns;
    pParams->endTimestamp = sample.end_ns;
  });
}
