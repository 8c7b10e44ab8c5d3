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
      object_(nullptr, {&cupti}) {
  Enable();
}

void RangeProfiler::Enable() {
  auto enable = KLT_CUPTI_PARAMS(CUpti_RangeProfiler_Enable_Params);
  enable.ctx = context_;
  cupti_.RangeProfilerEnable(&enable);
  object_.reset(enable.pRangeProfilerObject);

  auto size = KLT_CUPTI_PARAMS(CUpti_RangeProfiler_GetCounterDataSize_Params);
  size.pRangeProfilerObject = object_.get();
  size.pMetricNames = names_.data();
  size.numMetrics = names_.size();
  size.maxNumOfRanges = 1;
  size.maxNumRangeTreeNodes = 1;
  cupti_.RangeProfilerGetCounterDataSize(&size);
  counter_data_.resize(size.counterDataSize);
}

void RangeProfiler::PrepareForOneRange() {
  auto image = KLT_CUPTI_PARAMS(CUpti_RangeProfiler_CounterDataImage_Initialize_Params);
  image.pRangeProfilerObject = object_.get();
  image.counterDataSize = counter_data_.size();
  image.pCounterData = counter_data_.data();
  cupti_.RangeProfilerCounterDataImageInitialize(&image);

  auto config = KLT_CUPTI_PARAMS(CUpti_RangeProfiler_SetConfig_Params);
  config.pRangeProfilerObject = object_.get();
  config.configSize = config_.image.size();
  config.pConfig = config_.image.data();
  config.counterDataImageSize = counter_data_.size();
  config.pCounterDataImage = counter_data_.data();
  config.range = CUPTI_AutoRange;
  config.replayMode = CUPTI_KernelReplay;
  config.maxRangesPerPass = 1;
  config.numNestingLevels = 1;
  config.minNestingLevel = 1;
  config.targetNestingLevel = 1;
  cupti_.RangeProfilerSetConfig(&config);
}

void RangeProfiler::Start() {
  PrepareForOneRange();
  auto params = KLT_CUPTI_PARAMS(CUpti_RangeProfiler_Start_Params);
  params.pRangeProfilerObject = object_.get();
  cupti_.RangeProfilerStart(&params);
}

std::optional<std::vector<double>> RangeProfiler::Stop() {
  auto stop = KLT_CUPTI_PARAMS(CUpti_RangeProfiler_Stop_Params);
  stop.pRangeProfilerObject = object_.get();
  cupti_.RangeProfilerStop(&stop);

  auto decode = KLT_CUPTI_PARAMS(CUpti_RangeProfiler_DecodeData_Params);
  decode.pRangeProfilerObject = object_.get();
  cupti_.RangeProfilerDecodeData(&decode);

  auto info = KLT_CUPTI_PARAMS(CUpti_RangeProfiler_GetCounterDataInfo_Params);
  info.pCounterDataImage = counter_data_.data();
  info.counterDataImageSize = counter_data_.size();
  cupti_.RangeProfilerGetCounterDataInfo(&info);
  // With a dropped range, the one that was kept may be another kernel's.
  if (info.numTotalRanges != 1 || decode.numOfRangeDropped != 0) return std::nullopt;
  return catalog_.Evaluate(counter_data_, 0, names_);
}

}  // namespace klt::agent
