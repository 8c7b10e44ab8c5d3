#include "cupti_agent/tracing/host_functions.h"

#include <mutex>
#include <utility>
#include <vector>

#include "cupti_agent/cupti/slice_records.h"
#include "cupti_agent/cupti/stream_place.h"
#include "cupti_agent/writer/host.h"
#include "proto/slice_kinds.h"

namespace klt::agent {

constexpr size_t kMaxWaitingRuns = 500'000;

struct HostFunctionRun {
  StreamKey stream{};
  uint64_t correlation = 0;
  void* function = nullptr;
  Interval time{};
};

struct HostFunctions::Log {
  std::mutex mutex;
  std::vector<HostFunctionRun> runs;
  uint64_t dropped = 0;
};

namespace {

// What the driver gets as the function's data. Whoever runs it deletes it. After a failure its few
// bytes are leaked, since there is no telling whether the driver will still run it.
struct Wrapped {
  std::shared_ptr<HostFunctions::Log> log;
  HostFunctionRun run;
  void* data;
};

// The two kinds of function differ in what comes before the data.
template <typename... Leading>
void RunAndTime(Leading... leading, void* data) {
  const std::unique_ptr<Wrapped> wrapped(static_cast<Wrapped*>(data));
  HostFunctionRun& run = wrapped->run;
  run.time.start_ns = NowNs();
  reinterpret_cast<void (*)(Leading..., void*)>(run.function)(leading..., wrapped->data);
  run.time.end_ns = NowNs();
  Guarded([&] {
    HostFunctions::Log& log = *wrapped->log;
    const std::lock_guard lock(log.mutex);
    if (log.runs.size() < kMaxWaitingRuns) return log.runs.push_back(run);
    ++log.dropped;
  });
}

void RunHostFunction(void* data) { RunAndTime<>(data); }
void RunCallback(CUstream stream, CUresult status, void* data) {
  RunAndTime<CUstream, CUresult>(stream, status, data);
}

// The _ptsz and _v2 calls begin with the same parameters.
auto SlotOf(cuLaunchHostFunc_params& params) { return std::pair(&params.fn, &RunHostFunction); }
auto SlotOf(cuStreamAddCallback_params& params) {
  return std::pair(&params.callback, &RunCallback);
}

}  // namespace

HostFunctions::HostFunctions(CudaAccess& cuda, Subscription& subscription,
                             const std::atomic<bool>& is_paused, std::function<void()> on_captured)
    : cuda_(cuda),
      is_paused_(is_paused),
      on_captured_(std::move(on_captured)),
      log_(std::make_shared<Log>()) {
  subscription.OnDriverCalls(cuda.driver_calls.StartingWith({"cuLaunchHostFunc"}),
                             [this](CUpti_CallbackId id, const CUpti_CallbackData& call) {
                               OnCall<cuLaunchHostFunc_params>(cuda_.driver_calls[id], call);
                             });
  subscription.OnDriverCalls(cuda.driver_calls.StartingWith({"cuStreamAddCallback"}),
                             [this](CUpti_CallbackId id, const CUpti_CallbackData& call) {
                               OnCall<cuStreamAddCallback_params>(cuda_.driver_calls[id], call);
                             });
}

template <typename Params>
void HostFunctions::OnCall(std::string_view name, const CUpti_CallbackData& call) {
  if (call.callbackSite == CUPTI_API_EXIT) return;
  // The driver reads a call's parameters only after this callback.
  auto& params = *static_cast<Params*>(const_cast<void*>(call.functionParams));
  const auto [function, stand_in] = SlotOf(params);
  if (*function == nullptr || call.context == nullptr) return;
  const bool is_per_thread = name.ends_with("_ptsz");
  CUstream stream =
      params.hStream == nullptr && is_per_thread ? CU_STREAM_PER_THREAD : params.hStream;
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  if (cuda_.driver.StreamIsCapturing(stream, &capture) != CUDA_SUCCESS) return;
  if (capture != CU_STREAM_CAPTURE_STATUS_NONE) return on_captured_();
  if (is_paused_) return;
  const HostFunctionRun run{PlaceOf(cuda_.cupti, call.context, params.hStream, is_per_thread),
                            cuda_.correlations.Widen(call.correlationId),
                            reinterpret_cast<void*>(*function)};
  params.userData = new Wrapped{log_, run, params.userData};
  *function = stand_in;
}

void HostFunctions::WriteTo(ChunkBuilder& builder) {
  std::unique_lock lock(log_->mutex);
  const std::vector<HostFunctionRun> runs = std::exchange(log_->runs, {});
  builder.description().CountLoss(loss::kBacklog, std::exchange(log_->dropped, 0));
  lock.unlock();
  for (const HostFunctionRun& run : runs) {
    const Argument function{"function", ArgumentType::kAddress,
                            reinterpret_cast<uintptr_t>(run.function)};
    builder.Add(SliceEvent{HostFunctionTrack(run.stream),
                           run.time,
                           run.correlation,
                           slice::kHostFunction,
                           {&function, 1}});
  }
}

}  // namespace klt::agent
