#include "cupti_agent/tracing/sync_recorder.h"

#include <array>
#include <cstddef>
#include <string_view>
#include <utility>

#include "cupti_agent/cupti/stream_place.h"
#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

constexpr auto kSyncCalls = std::to_array<std::pair<std::string_view, SyncKind>>(
    {{"cuEventSynchronize", SyncKind::kEvent},
     {"cuStreamWaitEvent", SyncKind::kStreamWaitsEvent},
     {"cuStreamSynchronize", SyncKind::kStream},
     {"cuCtxSynchronize", SyncKind::kContext}});

static_assert(offsetof(cuStreamWaitEvent_params, hStream) == 0 &&
              offsetof(cuStreamWaitEvent_ptsz_params, hStream) == 0 &&
              offsetof(cuStreamSynchronize_params, hStream) == 0 &&
              offsetof(cuStreamSynchronize_ptsz_params, hStream) == 0);

thread_local int64_t wait_start_ns = 0;

// Only for a call that has succeeded, whose stream is therefore valid.
SyncEvent Describe(CudaAccess& cuda, SyncKind kind, std::string_view name,
                   const CUpti_CallbackData& call) {
  SyncEvent sync{.correlation = cuda.correlations.Widen(call.correlationId), .kind = kind};
  if (kind == SyncKind::kStream || kind == SyncKind::kStreamWaitsEvent) {
    const StreamKey place =
        PlaceOf(cuda.cupti, call.context, *static_cast<const CUstream*>(call.functionParams),
                name.ends_with("_ptsz"));
    sync.context = place.context;
    sync.stream = place.id;
  } else {
    cuda.cupti.GetContextId.Tolerate(call.context, &sync.context);
  }
  return sync;
}

}  // namespace

void RecordSyncs(CudaAccess& cuda, Subscription& subscription, TraceWriter& writer,
                 const std::atomic<bool>& is_paused) {
  for (const auto& [prefix, each_kind] : kSyncCalls) {
    subscription.OnDriverCalls(
        cuda.driver_calls.StartingWith({prefix}),
        [&, kind = each_kind](CUpti_CallbackId id, const CUpti_CallbackData& call) {
          if (call.callbackSite == CUPTI_API_ENTER) {
            wait_start_ns = is_paused ? 0 : NowNs();
            return;
          }
          if (wait_start_ns == 0) return;
          const Interval time{std::exchange(wait_start_ns, 0), NowNs()};
          if (!HasSucceeded(call)) return;
          SyncEvent sync = Describe(cuda, kind, cuda.driver_calls[id], call);
          sync.time = time;
          writer.Post([sync](ChunkBuilder& builder) { builder.Add(sync); });
        });
  }
}

}  // namespace klt::agent
