#include "cupti_agent/counters/profilers/profiler_session.h"

#include <utility>

namespace klt::agent {
namespace {

template <typename Params>
Params In(CUcontext context, Params params) {
  params.ctx = context;
  return params;
}

std::vector<uint8_t> NewScratchFor(const CuptiLibrary& cupti, std::vector<uint8_t>& counter_data) {
  auto size = KLT_CUPTI_PARAMS(CUpti_Profiler_CounterDataImage_CalculateScratchBufferSize_Params);
  size.counterDataImageSize = counter_data.size();
  size.pCounterDataImage = counter_data.data();
  cupti.ProfilerCounterDataImageCalculateScratchBufferSize(&size);

  std::vector<uint8_t> scratch(size.counterDataScratchBufferSize);
  auto buffer = KLT_CUPTI_PARAMS(CUpti_Profiler_CounterDataImage_InitializeScratchBuffer_Params);
  buffer.counterDataImageSize = counter_data.size();
  buffer.pCounterDataImage = counter_data.data();
  buffer.counterDataScratchBufferSize = scratch.size();
  buffer.pCounterDataScratchBuffer = scratch.data();
  cupti.ProfilerCounterDataImageInitializeScratchBuffer(&buffer);
  return scratch;
}

}  // namespace

bool ProfilerSession::IsNeeded(const CuptiLibrary& cupti) {
  // 130001 goes with 13000. No number of CUPTI 12 goes with any driver.
  const bool is_of_driver = cupti.version() / 100 == cupti.driver_version() / 10;
  return !is_of_driver && cupti.ProfilerBeginSession.exists();
}

ProfilerSession::ProfilerSession(const CuptiLibrary& cupti, CUcontext context,
                                 std::shared_ptr<std::vector<uint8_t>> counter_data, size_t ranges,
                                 CUpti_ProfilerRange range, CUpti_ProfilerReplayMode mode)
    : cupti_(cupti),
      context_(context),
      replays_(mode == CUPTI_KernelReplay),
      is_group_(range == CUPTI_UserRange),
      counter_data_(std::move(counter_data)),
      scratch_(NewScratchFor(cupti, *counter_data_)) {
  auto begin = In(context_, KLT_CUPTI_PARAMS(CUpti_Profiler_BeginSession_Params));
  begin.counterDataImageSize = counter_data_->size();
  begin.pCounterDataImage = counter_data_->data();
  begin.counterDataScratchBufferSize = scratch_.size();
  begin.pCounterDataScratchBuffer = scratch_.data();
  begin.range = range;
  // Under CUPTI_UserReplay every new session would take the first pass.
  begin.replayMode = replays_ ? CUPTI_KernelReplay : CUPTI_ApplicationReplay;
  begin.maxRangesPerPass = begin.maxLaunchesPerPass = ranges;
  cupti_.ProfilerBeginSession(&begin);
}

ProfilerSession::~ProfilerSession() {
  auto pop = In(context_, KLT_CUPTI_PARAMS(CUpti_Profiler_PopRange_Params));
  if (is_in_range_) cupti_.ProfilerPopRange.Tolerate(&pop);
  auto disable = In(context_, KLT_CUPTI_PARAMS(CUpti_Profiler_DisableProfiling_Params));
  if (is_profiling_) cupti_.ProfilerDisableProfiling.Tolerate(&disable);
  auto pass = In(context_, KLT_CUPTI_PARAMS(CUpti_Profiler_EndPass_Params));
  if (is_in_pass_) cupti_.ProfilerEndPass.Tolerate(&pass);
  auto session = In(context_, KLT_CUPTI_PARAMS(CUpti_Profiler_EndSession_Params));
  cupti_.ProfilerEndSession.Tolerate(&session);
}

void ProfilerSession::Start(std::span<const uint8_t> config, size_t pass) {
  auto set = In(context_, KLT_CUPTI_PARAMS(CUpti_Profiler_SetConfig_Params));
  set.pConfig = config.data();
  set.configSize = config.size();
  set.minNestingLevel = set.numNestingLevels = set.targetNestingLevel = 1;
  set.passIndex = pass;
  cupti_.ProfilerSetConfig(&set);
  if (!replays_) {
    auto begin = In(context_, KLT_CUPTI_PARAMS(CUpti_Profiler_BeginPass_Params));
    cupti_.ProfilerBeginPass(&begin);
    is_in_pass_ = true;
  }
  auto enable = In(context_, KLT_CUPTI_PARAMS(CUpti_Profiler_EnableProfiling_Params));
  cupti_.ProfilerEnableProfiling(&enable);
  is_profiling_ = true;
  if (!is_group_) return;
  auto push = In(context_, KLT_CUPTI_PARAMS(CUpti_Profiler_PushRange_Params));
  push.pRangeName = "group";
  cupti_.ProfilerPushRange(&push);
  is_in_range_ = true;
}

EndedPass ProfilerSession::Finish() {
  auto pop = In(context_, KLT_CUPTI_PARAMS(CUpti_Profiler_PopRange_Params));
  if (std::exchange(is_in_range_, false)) cupti_.ProfilerPopRange(&pop);
  is_profiling_ = false;
  auto disable = In(context_, KLT_CUPTI_PARAMS(CUpti_Profiler_DisableProfiling_Params));
  cupti_.ProfilerDisableProfiling(&disable);
  if (replays_) return {.is_last = true};
  is_in_pass_ = false;
  auto end = In(context_, KLT_CUPTI_PARAMS(CUpti_Profiler_EndPass_Params));
  cupti_.ProfilerEndPass(&end);
  auto flush = In(context_, KLT_CUPTI_PARAMS(CUpti_Profiler_FlushCounterData_Params));
  cupti_.ProfilerFlushCounterData(&flush);
  return {end.passIndex, end.allPassesSubmitted != 0, flush.numRangesDropped};
}

}  // namespace klt::agent
