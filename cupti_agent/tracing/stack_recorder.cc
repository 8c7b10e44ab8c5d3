#include "cupti_agent/tracing/stack_recorder.h"

#include <unwind.h>

#include <utility>

namespace klt::agent {
namespace {

_Unwind_Reason_Code AddFrame(_Unwind_Context* frame, void* addresses_pointer) {
  auto& addresses = *static_cast<ReturnAddresses*>(addresses_pointer);
  int was_interrupted = 0;
  const uintptr_t address = _Unwind_GetIPInfo(frame, &was_interrupted);
  if (address == 0) return _URC_END_OF_STACK;
  // A return address is that of the next instruction, which may belong to another line.
  addresses.values[addresses.count++] = was_interrupted != 0 ? address : address - 1;
  return addresses.count == addresses.values.size() ? _URC_END_OF_STACK : _URC_NO_REASON;
}

}  // namespace

ReturnAddresses ReturnAddresses::OfThisThread() {
  ReturnAddresses addresses;
  _Unwind_Backtrace(AddFrame, &addresses);
  return addresses;
}

StackRecorder::StackRecorder(CudaAccess& cuda, Subscription& subscription, TraceWriter& writer,
                             const std::atomic<bool>& is_paused)
    : writer_(writer) {
  subscription.OnDriverCalls(
      cuda.driver_calls.StartingWith({"cuLaunch", "cuGraphLaunch", "cuMemcpy", "cuMemset"}),
      [this, &cuda, &is_paused](CUpti_CallbackId, const CUpti_CallbackData& call) {
        // On the way out, so that the GPU does not wait for the unwinding.
        if (call.callbackSite == CUPTI_API_EXIT && !is_paused) {
          Record(cuda.correlations.Widen(call.correlationId));
        }
      });
}

void StackRecorder::Record(uint64_t correlation) {
  const ReturnAddresses addresses = ReturnAddresses::OfThisThread();
  CallStackEvent stack{.correlation = correlation};
  {
    // Now rather than on the writer's thread: by then another library may be at these addresses.
    const std::lock_guard lock(mutex_);
    stack.frames = modules_.Locate(addresses.all());
  }
  writer_.Post([stack = std::move(stack)](ChunkBuilder& builder) { builder.Add(stack); });
}

}  // namespace klt::agent
