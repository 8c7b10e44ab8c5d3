#include "cupti_agent/counters/replay/stream_watch.h"

#include <optional>
#include <string_view>

#include "cupti_agent/cupti/stream_place.h"

namespace klt::agent {
namespace {

// Nothing for a rarer call that takes a stream, which is then taken to be another.
std::optional<CUstream> StreamOf(std::string_view name, const void* params) {
  if (name.ends_with("_ptsz") || name.ends_with("_ptds")) return CU_STREAM_PER_THREAD;
  if (const std::optional<CUstream> stream = StreamOfCall(name, params)) return stream;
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
