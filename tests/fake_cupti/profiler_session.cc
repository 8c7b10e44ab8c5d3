// The older Profiling API.
#include <cupti_profiler_target.h>

#include <utility>

#include "tests/fake_cupti/fake_cupti.h"
#include "tests/fake_cupti/profiler.h"

using namespace klt::fake;

namespace {

template <typename Params, typename Body>
CUptiResult ServeSession(const char* function, Params* params, Body body) {
  return Serve(function, [&] {
    const std::lock_guard lock(TheProfilers().mutex);
    const auto found = TheProfilers().by_device.find(DeviceOf(params->ctx));
    if (found == TheProfilers().by_device.end() || !found->second.is_session) {
      return CUPTI_ERROR_INVALID_OPERATION;
    }
    body(found->second);
    return CUPTI_SUCCESS;
  });
}

}  // namespace

CUptiResult cuptiProfilerCounterDataImageCalculateScratchBufferSize(
    CUpti_Profiler_CounterDataImage_CalculateScratchBufferSize_Params* pParams) {
  return Serve(__func__, [&] { pParams->counterDataScratchBufferSize = 8; });
}

CUptiResult cuptiProfilerCounterDataImageInitializeScratchBuffer(
    CUpti_Profiler_CounterDataImage_InitializeScratchBuffer_Params*) {
  return InjectedFault(__func__);
}

CUptiResult cuptiProfilerBeginSession(CUpti_Profiler_BeginSession_Params* pParams) {
  return Serve(__func__, [&] {
    const std::lock_guard lock(TheProfilers().mutex);
    const Profiler session{.device = DeviceOf(pParams->ctx),
                           .is_session = true,
                           .heeds_pass_index = pParams->replayMode == CUPTI_ApplicationReplay,
                           .replays = pParams->replayMode == CUPTI_KernelReplay,
                           .has_user_ranges = pParams->range == CUPTI_UserRange,
                           .image = {pParams->pCounterDataImage, pParams->counterDataImageSize}};
    const bool is_new = TheProfilers().by_device.emplace(session.device, session).second;
    return is_new ? CUPTI_SUCCESS : CUPTI_ERROR_HARDWARE_BUSY;
  });
}

// As on a GPU, a pass that was not flushed still goes into the image.
CUptiResult cuptiProfilerEndSession(CUpti_Profiler_EndSession_Params* pParams) {
  return ServeSession(__func__, pParams, [](Profiler& session) {
    Decode(session);
    TheProfilers().by_device.erase(uint32_t{session.device});
  });
}

CUptiResult cuptiProfilerSetConfig(CUpti_Profiler_SetConfig_Params* pParams) {
  return ServeSession(__func__, pParams, [&](Profiler& session) {
    Configure(session, {pParams->pConfig, pParams->configSize});
    if (session.heeds_pass_index) session.pass = pParams->passIndex;
  });
}

CUptiResult cuptiProfilerBeginPass(CUpti_Profiler_BeginPass_Params* pParams) {
  return ServeSession(__func__, pParams, [](Profiler&) {});
}

CUptiResult cuptiProfilerEndPass(CUpti_Profiler_EndPass_Params* pParams) {
  return ServeSession(__func__, pParams, [&](Profiler& session) {
    pParams->passIndex = ++session.pass % session.passes;
    pParams->allPassesSubmitted = pParams->passIndex == 0 ? 1 : 0;
  });
}

CUptiResult cuptiProfilerEnableProfiling(CUpti_Profiler_EnableProfiling_Params* pParams) {
  return ServeSession(__func__, pParams,
                      [](Profiler& session) { session.started = !session.has_user_ranges; });
}

CUptiResult cuptiProfilerPushRange(CUpti_Profiler_PushRange_Params* pParams) {
  return ServeSession(__func__, pParams, [](Profiler& session) { session.started = true; });
}

CUptiResult cuptiProfilerPopRange(CUpti_Profiler_PopRange_Params* pParams) {
  return ServeSession(__func__, pParams, [](Profiler& session) { session.started = false; });
}

CUptiResult cuptiProfilerDisableProfiling(CUpti_Profiler_DisableProfiling_Params* pParams) {
  return ServeSession(__func__, pParams, [](Profiler& session) {
    session.started = false;
    if (session.replays && session.dropped_ranges == 0) Decode(session);
  });
}

CUptiResult cuptiProfilerFlushCounterData(CUpti_Profiler_FlushCounterData_Params* pParams) {
  return ServeSession(__func__, pParams, [&](Profiler& session) {
    Decode(session);
    pParams->numRangesDropped = std::exchange(session.dropped_ranges, 0);
  });
}
