#include "cupti_agent/counters/profilers/range_profiler.h"

#include <cmath>

#include "cupti_host/counter_access.h"

namespace klt::agent {
namespace {

std::string SupportedChip(const CuptiLibrary& cupti, uint32_t device) {
  CheckCounterSupport(cupti, device);
  return ChipName(cupti, device);
}

CUpti_ProfilerRange RangeOf(const RangeProfiler::Progress& progress) {
  return progress.is_group ? CUPTI_UserRange : CUPTI_AutoRange;
}

size_t FirstWantedPass(const RangeProfiler::Progress& progress) {
  return std::find(progress.taken.begin(), progress.taken.end(), false) - progress.taken.begin();
}

}  // namespace

void RangeProfiler::Disabler::operator()(CUpti_RangeProfiler_Object* object) const {
  auto params = KLT_CUPTI_PARAMS(CUpti_RangeProfiler_Disable_Params);
  params.pRangeProfilerObject = object;
  cupti->RangeProfilerDisable.Tolerate(&params);
}

RangeProfiler::RangeProfiler(const CuptiLibrary& cupti, CUcontext context, uint32_t device,
                             const CounterOptions& options)
    // In braces, so that the support is checked first.
    : RangeProfiler{cupti, context, SupportedChip(cupti, device),
                    CounterAvailability(cupti, context), options} {}

RangeProfiler::RangeProfiler(const RangeProfiler& like, const CounterOptions& options)
    : RangeProfiler(like.cupti_, like.context_, like.chip(), like.catalog_.availability(),
                    options) {}

RangeProfiler::RangeProfiler(const CuptiLibrary& cupti, CUcontext context, const std::string& chip,
                             std::vector<uint8_t> availability, const CounterOptions& options)
    : cupti_(cupti),
      context_(context),
      catalog_(cupti, chip, std::move(availability)),
      selection_(SelectMetrics(catalog_, options)),
      plan_(catalog_, selection_.metrics),
      names_(plan_.names()),
      config_(catalog_.Configure(
          names_, options.runs_kernels_again() ? FirstPasses::kCold : FirstPasses::kAsOthers)),
      object_(nullptr, {&cupti}) {}

void RangeProfiler::Enable() {
  if (object_ != nullptr) return;
  auto enable = KLT_CUPTI_PARAMS(CUpti_RangeProfiler_Enable_Params);
  enable.ctx = context_;
  cupti_.RangeProfilerEnable(&enable);
  object_.reset(enable.pRangeProfilerObject);
  objects_pass_.reset();
}

void RangeProfiler::Disable() {
  session_.reset();
  object_.reset();
}

void RangeProfiler::MoveTo(CUcontext context) {
  Disable();
  context_ = context;
}

size_t RangeProfiler::BytesFor(size_t ranges) {
  Enable();
  auto size = KLT_CUPTI_PARAMS(CUpti_RangeProfiler_GetCounterDataSize_Params);
  size.pRangeProfilerObject = object_.get();
  size.pMetricNames = names_.data();
  size.numMetrics = names_.size();
  size.maxNumOfRanges = ranges;
  size.maxNumRangeTreeNodes = ranges;
  cupti_.RangeProfilerGetCounterDataSize(&size);
  return size.counterDataSize;
}

std::shared_ptr<std::vector<uint8_t>> RangeProfiler::NewCounterData(size_t ranges) {
  // The object sets an image up for the size that it was last asked about.
  auto data = std::make_shared<std::vector<uint8_t>>(BytesFor(ranges));
  auto image = KLT_CUPTI_PARAMS(CUpti_RangeProfiler_CounterDataImage_Initialize_Params);
  image.pRangeProfilerObject = object_.get();
  image.counterDataSize = data->size();
  image.pCounterData = data->data();
  cupti_.RangeProfilerCounterDataImageInitialize(&image);
  return data;
}

// An object counts passes by itself, and heeds passIndex only while it is new. A new one costs a
// third of a second, so whichever pass the old one has reached is taken, if it is still wanted.
bool RangeProfiler::CanGoOnWith(const Progress& progress, CUpti_ProfilerReplayMode mode,
                                size_t most_ranges) {
  if (!objects_pass_) return true;
  // It keeps its first configuration, whatever it is given later.
  if (most_ranges != objects_ranges_ || mode != objects_mode_) return false;
  if (mode == CUPTI_KernelReplay) return *objects_pass_ == 0;
  if (progress.taken[*objects_pass_]) return false;
  if (*objects_pass_ > 0 && !has_changed_image_ && progress.counter_data == last_counter_data_) {
    return true;
  }
  // After another image's passes, CUPTI 13.0 files the counts of patched code under wrong kernels.
  if (!patched_passes_) patched_passes_ = catalog_.BoundPatchedPasses(names_);
  return *objects_pass_ >= *patched_passes_;
}

void RangeProfiler::Start(Progress& progress, CUpti_ProfilerReplayMode mode, size_t most_ranges) {
  progress.taken.resize(passes());
  if (ProfilerSession::IsNeeded(cupti_) ||
      (progress.prefers_sessions && cupti_.ProfilerBeginSession.exists())) {
    return StartSession(progress, mode);
  }
  if (!CanGoOnWith(progress, mode, most_ranges)) Disable();
  Enable();
  if (progress.counter_data == nullptr) {
    progress.counter_data = NewCounterData(progress.ranges);
  } else if (!objects_pass_) {
    BytesFor(progress.ranges);
  }
  auto config = KLT_CUPTI_PARAMS(CUpti_RangeProfiler_SetConfig_Params);
  config.pRangeProfilerObject = object_.get();
  config.configSize = config_.image.size();
  config.pConfig = config_.image.data();
  config.counterDataImageSize = progress.counter_data->size();
  config.pCounterDataImage = progress.counter_data->data();
  config.range = RangeOf(progress);
  config.replayMode = mode;
  config.maxRangesPerPass = most_ranges;
  config.numNestingLevels = 1;
  config.minNestingLevel = 1;
  config.targetNestingLevel = 1;
  config.passIndex = objects_pass_.value_or(FirstWantedPass(progress));
  cupti_.RangeProfilerSetConfig(&config);
  has_changed_image_ =
      objects_pass_ && (has_changed_image_ || last_counter_data_ != progress.counter_data);
  last_counter_data_ = progress.counter_data;
  objects_pass_ = open_pass_ = config.passIndex;
  objects_ranges_ = most_ranges;
  objects_mode_ = mode;

  auto start = KLT_CUPTI_PARAMS(CUpti_RangeProfiler_Start_Params);
  start.pRangeProfilerObject = object_.get();
  cupti_.RangeProfilerStart(&start);
  if (!progress.is_group) return;
  auto push = KLT_CUPTI_PARAMS(CUpti_RangeProfiler_PushRange_Params);
  push.pRangeProfilerObject = object_.get();
  push.pRangeName = "group";
  cupti_.RangeProfilerPushRange(&push);
}

void RangeProfiler::StartSession(Progress& progress, CUpti_ProfilerReplayMode mode) {
  session_.reset();
  if (progress.counter_data == nullptr) progress.counter_data = NewCounterData(progress.ranges);
  Disable();
  auto session = std::make_unique<ProfilerSession>(cupti_, context_, progress.counter_data,
                                                   progress.ranges, RangeOf(progress), mode);
  open_pass_ = FirstWantedPass(progress);
  session->Start(config_.image, open_pass_);
  session_ = std::move(session);
}

void RangeProfiler::StartPass(Progress& progress, size_t most_ranges) {
  Start(progress, CUPTI_UserReplay, most_ranges);
}

bool RangeProfiler::StopPass(Progress& progress) {
  const EndedPass ended = Stop(progress);
  if ((ended.is_last ? 0 : ended.next_pass % passes()) != (open_pass_ + 1) % passes()) {
    throw Failure(notice::kCountersFailed, "CUPTI took another pass than it was asked for.");
  }
  progress.taken[open_pass_] = true;
  return progress.is_complete();
}

void RangeProfiler::AbandonPass(Progress& progress) {
  try {
    // Decoded or not, the pass goes into the image that CUPTI has, where it would be averaged with
    // the next try. So the passes go on in a copy.
    progress.counter_data = std::make_shared<std::vector<uint8_t>>(*progress.counter_data);
  } catch (const std::bad_alloc&) {
    progress = {.ranges = progress.ranges, .is_group = progress.is_group};
  }
  try {
    if (session_ == nullptr) StopObject(progress);
  } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): the object goes either way.
  }
  Disable();
}

EndedPass RangeProfiler::StopObject(const Progress& progress) {
  if (progress.is_group) {
    auto pop = KLT_CUPTI_PARAMS(CUpti_RangeProfiler_PopRange_Params);
    pop.pRangeProfilerObject = object_.get();
    cupti_.RangeProfilerPopRange(&pop);
  }
  auto stop = KLT_CUPTI_PARAMS(CUpti_RangeProfiler_Stop_Params);
  stop.pRangeProfilerObject = object_.get();
  cupti_.RangeProfilerStop(&stop);
  return {stop.passIndex, stop.isAllPassSubmitted != 0};
}

EndedPass RangeProfiler::FinishOnObject(const Progress& progress) {
  EndedPass ended = StopObject(progress);
  auto decode = KLT_CUPTI_PARAMS(CUpti_RangeProfiler_DecodeData_Params);
  decode.pRangeProfilerObject = object_.get();
  cupti_.RangeProfilerDecodeData(&decode);
  ended.dropped_ranges = decode.numOfRangeDropped;
  objects_pass_ = ended.is_last ? 0 : ended.next_pass % passes();
  return ended;
}

EndedPass RangeProfiler::Stop(Progress& progress) {
  const std::unique_ptr<ProfilerSession> session = std::move(session_);
  const EndedPass ended = session != nullptr ? session->Finish() : FinishOnObject(progress);
  progress.dropped_ranges += ended.dropped_ranges;
  return ended;
}

size_t RangeProfiler::CountRanges(const Progress& progress) const {
  auto info = KLT_CUPTI_PARAMS(CUpti_RangeProfiler_GetCounterDataInfo_Params);
  info.pCounterDataImage = progress.counter_data->data();
  info.counterDataImageSize = progress.counter_data->size();
  cupti_.RangeProfilerGetCounterDataInfo(&info);
  return info.numTotalRanges;
}

bool RangeProfiler::HoldsItsRanges(const Progress& progress) const {
  // With a dropped range, those that were kept may be other kernels'.
  return CountRanges(progress) == progress.ranges && progress.dropped_ranges == 0;
}

std::optional<std::vector<double>> RangeProfiler::Evaluate(const Progress& progress,
                                                           size_t range) const {
  if (!HoldsItsRanges(progress)) return std::nullopt;
  std::vector<const char*> names = names_;
  std::vector<double> values = catalog_.Evaluate(*progress.counter_data, range, names);
  if (progress.is_complete()) return plan_.ValuesFrom(values);
  // A throughput is the highest of many parts, and CUPTI gives the highest of those that it has.
  for (size_t i = 0; i < values.size(); ++i) {
    const std::optional<MetricDescription> metric = catalog_.Find(names[i]);
    if (!metric || metric->type == CUPTI_METRIC_TYPE_THROUGHPUT) values[i] = NAN;
  }
  return plan_.ValuesFrom(values);
}

void RangeProfiler::StartReplay() {
  replay_ = {};
  Start(replay_, CUPTI_KernelReplay, 1);
}

std::optional<std::vector<double>> RangeProfiler::StopReplay() {
  if (!Stop(replay_).is_last) return std::nullopt;
  replay_.taken.assign(passes(), true);
  return Evaluate(replay_);
}

}  // namespace klt::agent
