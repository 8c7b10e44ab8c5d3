#include "cupti_agent/tracing/startup_timer.h"

#include <utility>

#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

thread_local int64_t initialization_start_ns = 0;
thread_local int64_t call_start_ns = 0;
thread_local bool created_context = false;  // Retaining a context that exists creates none.

}  // namespace

void TimeRestOfInitialization() { initialization_start_ns = NowNs(); }

void TimeContextCreation(const CudaAccess& cuda, Subscription& subscription, TraceWriter& writer) {
  // CUPTI does not announce the end of the cuInit that it was attached in. The runtime's next step,
  // and any driver program's, is to ask for the devices.
  subscription.OnDriverCalls(
      {CUPTI_DRIVER_TRACE_CBID_cuDeviceGetCount, CUPTI_DRIVER_TRACE_CBID_cuDeviceGet},
      [&writer](CUpti_CallbackId, const CUpti_CallbackData&) {
        if (initialization_start_ns == 0) return;
        writer.AddSpan(SpanKind::kCudaStartup,
                       {std::exchange(initialization_start_ns, 0), NowNs()});
      });
  subscription.OnResource(CUPTI_CBID_RESOURCE_CONTEXT_CREATED,
                          [](const CUpti_ResourceData&) { created_context = true; });
  subscription.OnDriverCalls(
      cuda.driver_calls.StartingWith({"cuDevicePrimaryCtxRetain", "cuCtxCreate"}),
      [&writer](CUpti_CallbackId, const CUpti_CallbackData& call) {
        if (call.callbackSite == CUPTI_API_ENTER) {
          call_start_ns = NowNs();
          created_context = false;
        } else if (created_context && call_start_ns != 0) {
          writer.AddSpan(SpanKind::kCudaStartup, {call_start_ns, NowNs()});
          call_start_ns = 0;
        }
      });
}

}  // namespace klt::agent
