#include "cupti_agent/counters/range_profiler.h"

#include "cupti_host/counter_access.h"

namespace klt::agent {
namespace {

MetricCatalog CatalogOf(const CuptiLibrary& cupti, CUcontext context, uint32_t device) {
  CheckCounterSupport(cupti, device);
  return {cupti, ChipName(cupti, device), CounterAvailability(cupti, context)};
}

}  // namespace

void RangeProfiler::Disabler::operator()(CUpti_RangeProfiler_Object* object) const {
  auto params = KLT_CUPTI_PARAMS(CUpti_RangeProfiler_Disable_Params);
  params.pRangeProfilerObject = object;
  cupti->RangeProfilerDisable.Try(&params);
}

RangeProfiler::RangeProfiler(const CuptiLibrary& cupti, CUcontext context, uint32_t device,
                             const CounterOptions& options)
    : cupti_(cupti),
      context_(context),
      catalog_(CatalogOf(cupti, context, device)),
      selection_(SelectMetrics(catalog_, options)),
      names_(NamePointers(selection_.metrics)),
      config_(catalog_.Configure(names_)),
      object_(nullptr, {&cupti}) {}

void RangeProfiler::Enable() {
  if (object_ != nullptr) return;
  auto enable = KLT_CUPTI_PARAMS(CUpti_RangeProfiler_Enable_Params);
  enable.ctx = context_;
  cupti_.RangeProfilerEnable(&enable);
  object_.reset(enable.pRangeProfilerObject);
  objects_pass_ = 0;

  // Each object must be asked: it keeps what it needs for setting an image up.
  auto size = KLT_CUPTI_PARAMS(CUpti_RangeProfiler_GetCounterDataSize_Params);
  size.pRangeProfilerObject = object_.get();
  size.pMetricNames = names_.data();
  size.numMetrics = names_.size();
  size.maxNumOfRanges = 1;
  size.maxNumRangeTreeNodes = 1;
  cupti_.RangeProfilerGetCounterDataSize(&size);
  counter_data_bytes_ = size.counterDataSize;
}

std::shared_ptr<std::vector<uint8_t>> RangeProfiler::NewCounterData() {
  auto data = std::make_shared<std::vector<uint8_t>>(counter_data_bytes_);
  auto image = KLT_CUPTI_PARAMS(CUpti_RangeProfiler_CounterDataImage_Initialize_Params);
  image.pRangeProfilerObject = object_.get();
  image.counterDataSize = data->size();
  image.pCounterData = data->data();
  cupti_.RangeProfilerCounterDataImageInitialize(&image);
  return data;
}

void RangeProfiler::Start(Progress& progress, CUpti_ProfilerReplayMode mode) {
  // An object counts passes by itself, and heeds passIndex only while it is new.
  if (objects_pass_ != progress.next_pass) Disable();
  Enable();
  if (progress.counter_data == nullptr) progress.counter_data = NewCounterData();
  auto config = KLT_CUPTI_PARAMS(CUpti_RangeProfiler_SetConfig_Params);
  config.pRangeProfilerObject = object_.get();
  config.configSize = config_.image.size();
  config.pConfig = config_.image.data();
  config.counterDataImageSize = progress.counter_data->size();
  config.pCounterDataImage = progress.counter_data->data();
  config.range = CUPTI_AutoRange;
  config.replayMode = mode;
  config.maxRangesPerPass = 1;
  config.numNestingLevels = 1;
  config.minNestingLevel = 1;
  config.targetNestingLevel = 1;
  config.passIndex = progress.next_pass;
  cupti_.RangeProfilerSetConfig(&config);
  last_counter_data_ = progress.counter_data;

  auto start = KLT_CUPTI_PARAMS(CUpti_RangeProfiler_Start_Params);
  start.pRangeProfilerObject = object_.get();
  cupti_.RangeProfilerStart(&start);
}

void RangeProfiler::StartPass(Progress& progress) { Start(progress, CUPTI_UserReplay); }

bool RangeProfiler::StopPass(Progress& progress) {
  const bool is_last = Stop(progress);
  ++progress.next_pass;
  if (is_last ? progress.next_pass != passes() : progress.next_pass != objects_pass_) {
    throw Failure(notice::kCountersFailed, "CUPTI took another pass than it was asked for.");
  }
  return is_last;
}

bool RangeProfiler::Stop(Progress& progress) {
  auto stop = KLT_CUPTI_PARAMS(CUpti_RangeProfiler_Stop_Params);
  stop.pRangeProfilerObject = object_.get();
  cupti_.RangeProfilerStop(&stop);

  auto decode = KLT_CUPTI_PARAMS(CUpti_RangeProfiler_DecodeData_Params);
  decode.pRangeProfilerObject = object_.get();
  cupti_.RangeProfilerDecodeData(&decode);
  progress.dropped_ranges += decode.numOfRangeDropped;
  objects_pass_ = stop.isAllPassSubmitted != 0 ? 0 : stop.passIndex;
  return stop.isAllPassSubmitted != 0;
}

std::optional<std::vector<double>> RangeProfiler::Evaluate(const Progress& progress) {
  auto info = KLT_CUPTI_PARAMS(CUpti_RangeProfiler_GetCounterDataInfo_Params);
  info.pCounterDataImage = progress.counter_data->data();
  info.counterDataImageSize = progress.counter_data->size();
  cupti_.RangeProfilerGetCounterDataInfo(&info);
  // With a dropped range, the one that was kept may be another kernel's.
  if (info.numTotalRanges != 1 || progress.dropped_ranges != 0) return std::nullopt;
  return catalog_.Evaluate(*progress.counter_data, 0, names_);
}

void RangeProfiler::StartReplay() {
  replay_ = {};
  Start(replay_, CUPTI_KernelReplay);
}

std::optional<std::vector<double>> RangeProfiler::StopReplay() {
  return Stop(replay_) ? Evaluate(replay_) : std::nullopt;
}

}  // namespace klt::agent
