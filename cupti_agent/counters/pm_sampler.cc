#include "cupti_agent/counters/pm_sampler.h"

#include <algorithm>

#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

// The buffer takes time to allocate. A sample takes some 4 KB of it, and starting and stopping
// take about a millisecond.
constexpr int64_t kLeastBufferBytes = int64_t{8} << 20;
constexpr int64_t kBufferBytesAtOneMicrosecond = int64_t{32} << 20;
constexpr int64_t kClockSlackNs = 30'000;
constexpr int64_t kSpareSamples = 64;
constexpr int64_t kMostSamples = 8192;  // Each takes some 12 KB of the image.

std::vector<uint8_t> Availability(const CuptiLibrary& cupti, uint32_t device) {
  auto params = KLT_CUPTI_PARAMS(CUpti_PmSampling_GetCounterAvailability_Params);
  params.deviceIndex = device;
  cupti.PmSamplingGetCounterAvailability(&params);
  std::vector<uint8_t> image(params.counterAvailabilityImageSize);
  params.pCounterAvailabilityImage = image.data();
  cupti.PmSamplingGetCounterAvailability(&params);
  return image;
}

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
  cupti->PmSamplingDisable.Try(&params);
}

std::unique_ptr<PmSampler> PmSampler::Make(const CuptiLibrary& cupti, uint32_t device,
                                           const std::string& chip, const MetricSet& set) {
  const std::vector<uint8_t> availability = Availability(cupti, device);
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

void PmSampler::Start(int64_t interval_ns) {
  auto enable = KLT_CUPTI_PARAMS(CUpti_PmSampling_Enable_Params);
  enable.deviceIndex = device_;
  cupti_.PmSamplingEnable(&enable);
  object_.reset(enable.pPmSamplingObject);

  auto config = KLT_CUPTI_PARAMS(CUpti_PmSampling_SetConfig_Params);
  config.pPmSamplingObject = object_.get();
  config.configSize = config_.image.size();
  config.pConfig = config_.image.data();
  config.hardwareBufferSize =
      std::max(kLeastBufferBytes, (kBufferBytesAtOneMicrosecond * 1000 / interval_ns) >> 20 << 20);
  config.samplingInterval = interval_ns;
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

Samples PmSampler::Decode(uint32_t most_samples, Interval run) {
  auto size = KLT_CUPTI_PARAMS(CUpti_PmSampling_GetCounterDataSize_Params);
  size.pPmSamplingObject = object_.get();
  size.pMetricNames = names_.data();
  size.numMetrics = names_.size();
  size.maxSamples = most_samples;
  cupti_.PmSamplingGetCounterDataSize(&size);
  counter_data_.resize(size.counterDataSize);

  auto image = KLT_CUPTI_PARAMS(CUpti_PmSampling_CounterDataImage_Initialize_Params);
  image.pPmSamplingObject = object_.get();
  image.counterDataSize = counter_data_.size();
  image.pCounterData = counter_data_.data();
  cupti_.PmSamplingCounterDataImageInitialize(&image);

  auto decode = KLT_CUPTI_PARAMS(CUpti_PmSampling_DecodeData_Params);
  decode.pPmSamplingObject = object_.get();
  decode.pCounterDataImage = counter_data_.data();
  decode.counterDataImageSize = counter_data_.size();
  cupti_.PmSamplingDecodeData(&decode);
  if (decode.overflow != 0 ||
      decode.decodeStopReason == CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL) {
    throw Failure(notice::kCountersFailed, "there were more than their buffer holds.");
  }

  auto info = KLT_CUPTI_PARAMS(CUpti_PmSampling_GetCounterDataInfo_Params);
  info.pCounterDataImage = counter_data_.data();
  info.counterDataImageSize = counter_data_.size();
  cupti_.PmSamplingGetCounterDataInfo(&info);
  Samples samples{.metrics = metrics_};
  for (size_t i = 0; i < info.numCompletedSamples; ++i) {
    auto time = KLT_CUPTI_PARAMS(CUpti_PmSampling_CounterData_GetSampleInfo_Params);
    time.pPmSamplingObject = object_.get();
    time.pCounterDataImage = counter_data_.data();
    time.counterDataImageSize = counter_data_.size();
    time.sampleIndex = i;
    cupti_.PmSamplingCounterDataGetSampleInfo(&time);
    // Evaluating is slow. Samples are on the clock that the tracer gave CUPTI, to within 1 us or
    // so.
    if (static_cast<int64_t>(time.endTimestamp) < run.start_ns - kClockSlackNs ||
        static_cast<int64_t>(time.startTimestamp) > run.end_ns + kClockSlackNs) {
      continue;
    }
    samples.durations_ns.push_back(static_cast<int64_t>(time.endTimestamp - time.startTimestamp));
    for (const double value : catalog_.Evaluate(counter_data_, i, names_)) {
      samples.values.push_back(static_cast<float>(value));
    }
  }
  return samples;
}

Samples PmSampler::StopAndTrim(Interval run) {
  auto stop = KLT_CUPTI_PARAMS(CUpti_PmSampling_Stop_Params);
  stop.pPmSamplingObject = object_.get();
  cupti_.PmSamplingStop(&stop);
  // All at once: what did not fit into one image is gone when the next is given.
  const int64_t elapsed_samples = (NowNs() - start_ns_) / interval_ns_;
  Samples samples = Decode(std::min(elapsed_samples + kSpareSamples, kMostSamples), run);
  TrimIdleEnds(samples);
  return samples;
}

}  // namespace klt::agent
