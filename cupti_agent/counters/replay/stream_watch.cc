#include "cupti_agent/counters/replay/stream_watch.h"

#include <optional>
#include <string_view>

namespace klt::agent {
namespace {

template <typename Params>
CUstream StreamIn(const void* params) {
  return static_cast<const Params*>(params)->hStream;
}

// Nothing for a rarer call that takes a stream, which is then taken to be another.
std::optional<CUstream> StreamOf(std::string_view name, const void* params) {
  if (name.ends_with("_ptsz") || name.ends_with("_ptds")) return CU_STREAM_PER_THREAD;
  if (name == "cuGraphLaunch") return StreamIn<cuGraphLaunch_params>(params);
  if (name == "cuMemcpyAsync") return StreamIn<cuMemcpyAsync_params>(params);
  if (name.starts_with("cuMemcpyHtoDAsync")) return StreamIn<cuMemcpyHtoDAsync_v2_params>(params);
  if (name.starts_with("cuMemcpyDtoHAsync")) return StreamIn<cuMemcpyDtoHAsync_v2_params>(params);
  if (name.starts_with("cuMemcpyDtoDAsync")) return StreamIn<cuMemcpyDtoDAsync_v2_params>(params);
  if (name.starts_with("cuMemcpy2DAsync")) return StreamIn<cuMemcpy2DAsync_v2_params>(params);
  if (name == "cuMemsetD8Async") return StreamIn<cuMemsetD8Async_params>(params);
  if (name == "cuMemsetD32Async") return StreamIn<cuMemsetD32Async_params>(params);
  if (name.starts_with("cuStream") || name.find("Async") != name.npos) return std::nullopt;
  return CU_STREAM_LEGACY;
}

}  // namespace

StreamWatch::StreamWatch(const CudaAccess& cuda, Subscription& subscription) {
  subscription.OnDriverCalls(
      cuda.driver_calls.StartingWith(
          {"cuMemcpy", "cuMemset", "cuGraphLaunch", "cuStreamWrite", "cuStreamBatchMemOp"}),
      [this, &cuda](CUpti_CallbackId id, const CUpti_CallbackData& call) {
        if (!HasSucceeded(call) || has_seen_several_) return;
        const std::optional<CUstream> stream = StreamOf(cuda.driver_calls[id], call.functionParams);
        stream ? Note(call.context, *stream) : has_seen_several_.store(true);
      });
}

void StreamWatch::Note(CUcontext context, CUstream stream) {
  if (has_seen_several_) return;
  if (stream == nullptr) stream = CU_STREAM_LEGACY;
  const std::lock_guard lock(mutex_);
  if (stream == CU_STREAM_PER_THREAD ||
      first_streams_.try_emplace(context, stream).first->second != stream) {
    has_seen_several_ = true;
  }
}

}  // namespace klt::agent
