#include "cupti_agent/counters/profilers/pm_sampler.h"

#include <algorithm>
#include <cstddef>

#include "cupti_agent/writer/host.h"
#include "cupti_host/counter_access.h"

namespace klt::agent {
namespace {

// The buffer takes time to allocate. A sample takes some 4 KB of it, and starting and stopping
// take about a millisecond.
constexpr int64_t kLeastBufferBytes = int64_t{8} << 20;
constexpr int64_t kBufferBytesAtOneMicrosecond = int64_t{32} << 20;
constexpr int64_t kClockSlackNs = 30'000;
constexpr int64_t kSpareSamples = 64;
constexpr int64_t kMostSamples = 8192;  // Each takes some 12 KB of the image.

// The first metric is the SMs' activity.
void TrimIdleEnds(Samples& samples) {
  const size_t width = samples.metrics.size();
  size_t first = 0;
  size_t end = samples.durations_ns.size();
  while (first < end && !(samples.values[first * width] > 0)) ++first;
  while (first < end && !(samples.values[(end - 1) * width] > 0)) --end;
  const auto keep = [&](auto& column, size_t stride) {
    column.resize(end * stride);
    column.erase(column.begin(), column.begin() + static_cast<ptrdiff_t>(first * stride));
  };
  keep(samples.durations_ns, 1);
  keep(samples.values, width);
}

}  // namespace

void PmSampler::Disabler::operator()(CUpti_PmSampling_Object* object) const {
  auto params = KLT_CUPTI_PARAMS(CUpti_PmSampling_Disable_Params);
  params.pPmSamplingObject = object;
  cupti->PmSamplingDisable.Tolerate(&params);
}

std::unique_ptr<PmSampler> PmSampler::Make(const CuptiLibrary& cupti, uint32_t device,
                                           const std::string& chip, const MetricSet& set) {
  const std::vector<uint8_t> availability = SamplingAvailability(cupti, device);
  // The catalogue lists the counters of units that this GPU lacks, such as NVLink's, and only
  // scheduling them fails. Those come last in the set.
  for (MetricSet fewer = set;; fewer.sampled_metrics.pop_back()) {
    try {
      return std::make_unique<PmSampler>(cupti, device, chip, availability, fewer);
    } catch (const Failure&) {
      if (fewer.sampled_metrics.size() <= 1) throw;
    }
  }
}

PmSampler::PmSampler(const CuptiLibrary& cupti, uint32_t device, const std::string& chip,
                     const std::vector<uint8_t>& availability, const MetricSet& set)
    : cupti_(cupti),
      device_(device),
      catalog_(cupti, chip, availability, CUPTI_PROFILER_TYPE_PM_SAMPLING),
      metrics_(SelectSampledMetrics(catalog_, set)),
      names_(NamePointers(metrics_)),
      config_(catalog_.Configure(names_)),
      object_(nullptr, {&cupti}) {}

void PmSampler::Start(int64_t interval_ns, int64_t buffer_bytes) {
  auto enable = KLT_CUPTI_PARAMS(CUpti_PmSampling_Enable_Params);
  enable.deviceIndex = device_;
  cupti_.PmSamplingEnable(&enable);
  object_.reset(enable.pPmSamplingObject);

  auto config = KLT_CUPTI_PARAMS(CUpti_PmSampling_SetConfig_Params);
  config.pPmSamplingObject = object_.get();
  config.configSize = config_.image.size();
  config.pConfig = config_.image.data();
  config.hardwareBufferSize = std::max(kLeastBufferBytes, buffer_bytes >> 20 << 20);
  config.samplingInterval = interval_ns;
  // CUPTI 12.6 refuses a struct that has the append mode.
  if (cupti_.version() < 26)
    config.structSize = offsetof(CUpti_PmSampling_SetConfig_Params, hwBufferAppendMode);
  config.triggerMode = CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL;
  // Turing and GA100 have no such trigger. Their system clock runs near 1 GHz, and every sample
  // carries its true times.
  if (cupti_.PmSamplingSetConfig.Try(&config) != CUPTI_SUCCESS) {
    config.triggerMode = CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL;
    cupti_.PmSamplingSetConfig(&config);
  }

  interval_ns_ = interval_ns;
  start_ns_ = NowNs();
  auto start = KLT_CUPTI_PARAMS(CUpti_PmSampling_Start_Params);
  start.pPmSamplingObject = object_.get();
  cupti_.PmSamplingStart(&start);
}

void PmSampler::Stop() {
  auto stop = KLT_CUPTI_PARAMS(CUpti_PmSampling_Stop_Params);
  stop.pPmSamplingObject = object_.get();
  cupti_.PmSamplingStop(&stop);
}

void PmSampler::MakeRoom(Batch& batch, uint32_t most_samples) {
  auto size = KLT_CUPTI_PARAMS(CUpti_PmSampling_GetCounterDataSize_Params);
  size.pPmSamplingObject = object_.get();
  size.pMetricNames = names_.data();
  size.numMetrics = names_.size();
  size.maxSamples = most_samples;
  cupti_.PmSamplingGetCounterDataSize(&size);
  if (size.counterDataSize > batch.image.capacity()) {
    batch.image = std::vector<uint8_t>();  // Growing would hold both, and copy the old one.
    batch.image.reserve(size.counterDataSize + size.counterDataSize / 4);
  }
  batch.image.resize(size.counterDataSize);
  batch.times.clear();

  auto image = KLT_CUPTI_PARAMS(CUpti_PmSampling_CounterDataImage_Initialize_Params);
  image.pPmSamplingObject = object_.get();
  image.counterDataSize = batch.image.size();
  image.pCounterData = batch.image.data();
  cupti_.PmSamplingCounterDataImageInitialize(&image);
}

bool PmSampler::Decode(Batch& batch) {
  auto decode = KLT_CUPTI_PARAMS(CUpti_PmSampling_DecodeData_Params);
  decode.pPmSamplingObject = object_.get();
  decode.pCounterDataImage = batch.image.data();
  decode.counterDataImageSize = batch.image.size();
  const CUptiResult result = cupti_.PmSamplingDecodeData.Try(&decode);
  if (decode.overflow != 0) return false;
  if (result != CUPTI_SUCCESS) {
    throw cupti_.Explain(result, "cuptiPmSamplingDecodeData", CuptiFeature::kCounters);
  }

  auto info = KLT_CUPTI_PARAMS(CUpti_PmSampling_GetCounterDataInfo_Params);
  info.pCounterDataImage = batch.image.data();
  info.counterDataImageSize = batch.image.size();
  cupti_.PmSamplingGetCounterDataInfo(&info);
  for (size_t i = 0; i < info.numCompletedSamples; ++i) {
    auto time = KLT_CUPTI_PARAMS(CUpti_PmSampling_CounterData_GetSampleInfo_Params);
    time.pPmSamplingObject = object_.get();
    time.pCounterDataImage = batch.image.data();
    time.counterDataImageSize = batch.image.size();
    time.sampleIndex = i;
    cupti_.PmSamplingCounterDataGetSampleInfo(&time);
    batch.times.push_back(
        {static_cast<int64_t>(time.startTimestamp), static_cast<int64_t>(time.endTimestamp)});
  }
  return decode.decodeStopReason != CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL;
}

std::vector<double> PmSampler::Evaluate(const Batch& batch, size_t sample) {
  return catalog_.Evaluate(batch.image, sample, names_);
}

void PmSampler::StartForRun(int64_t interval_ns) {
  Start(interval_ns, kBufferBytesAtOneMicrosecond * 1000 / interval_ns);
}

Samples PmSampler::StopAndTrim(Interval run) {
  Stop();
  const int64_t elapsed_samples = (NowNs() - start_ns_) / interval_ns_;
  MakeRoom(run_, std::min(elapsed_samples + kSpareSamples, kMostSamples));
  if (!Decode(run_))
    throw Failure(notice::kCountersFailed, "there were more than their buffer holds.");
  Samples samples{.metrics = metrics_};
  for (size_t i = 0; i < run_.times.size(); ++i) {
    const Interval time = run_.times[i];
    // Evaluating is slow.
    if (time.end_ns < run.start_ns - kClockSlackNs || time.start_ns > run.end_ns + kClockSlackNs) {
      continue;
    }
    samples.durations_ns.push_back(time.duration_ns());
    for (const double value : Evaluate(run_, i))
      samples.values.push_back(static_cast<float>(value));
  }
  TrimIdleEnds(samples);
  return samples;
}

}  // namespace klt::agent
