#include "cupti_agent/counters/capture_watch.h"

namespace klt::agent {

CaptureWatch::CaptureWatch(const CudaAccess& cuda, Subscription& subscription)
    : driver_(cuda.driver) {
  subscription.OnDriverCalls(cuda.driver_calls.StartingWith({"cuStreamBeginCapture"}),
                             [this](CUpti_CallbackId, const CUpti_CallbackData& call) {
                               if (call.callbackSite == CUPTI_API_ENTER) {
                                 ++open_captures_;
                               } else if (!HasSucceeded(call) && open_captures_ > 0) {
                                 --open_captures_;
                               }
                             });
  subscription.OnDriverCalls(cuda.driver_calls.StartingWith({"cuStreamEndCapture"}),
                             [this](CUpti_CallbackId, const CUpti_CallbackData& call) {
                               if (call.callbackSite != CUPTI_API_EXIT) return;
                               // A capture that failed has ended too.
                               const CUresult result =
                                   *static_cast<const CUresult*>(call.functionReturnValue);
                               const bool ended = result == CUDA_SUCCESS ||
                                                  result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
                                                  result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
                               if (ended && open_captures_ > 0) --open_captures_;
                             });
}

bool CaptureWatch::IsCapturing(CUstream stream) const {
  return IsAnyOpen() && driver_.MayBeCapturing(stream);
}

}  // namespace klt::agent
