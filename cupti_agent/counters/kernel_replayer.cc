#include "cupti_agent/counters/kernel_replayer.h"

#include <utility>

#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

constexpr int kFailuresBeforeGivingUp = 3;

}  // namespace

KernelReplayer::KernelReplayer(CudaAccess& cuda, ActivityTracer& tracer, TraceWriter& writer,
                               const RecordOptions& options)
    : cuda_(cuda),
      tracer_(tracer),
      writer_(writer),
      options_(options.counters),
      progress_(options.quiet) {}

RangeProfiler& KernelReplayer::ProfilerFor(CUcontext context, uint32_t device) {
  std::unique_ptr<RangeProfiler>& profiler = profilers_[device];
  if (profiler != nullptr && profiler->context() == context) return *profiler;
  profiler.reset();  // A device's counters serve one context at a time.
  profiler = std::make_unique<RangeProfiler>(cuda_.cupti, context, device, options_);
  for (const Notice& problem : profiler->selection().problems) ReportOnce(problem);
  writer_.Post([device, chip = profiler->chip()](ChunkBuilder& builder) {
    builder.description().SetChip(device, chip);
  });
  return *profiler;
}

bool KernelReplayer::Begin(const Launch& launch, uint64_t launch_index, uint64_t correlation,
                           int64_t entered_ns) {
  // The replay would wait for earlier work anyway. Waiting here keeps that work's true times, and
  // tells the program's time from ours. After a device fault there is nothing to measure.
  const bool context_is_sound = cuda_.driver.CtxSynchronize() == CUDA_SUCCESS;
  const int64_t idle_ns = NowNs();
  writer_.AddSpan(SpanKind::kWaitBeforeReplay, {entered_ns, idle_ns}, correlation);
  if (!context_is_sound) return false;

  Replay replay{.counters = {.correlation = correlation,
                             .launch = launch_index,
                             .kernel_name = std::string(launch.symbol),
                             .method = CounterMethod::kKernelReplay,
                             .cache = CacheState::kWarm},
                .scope = std::make_unique<ActivityTracer::ReplayScope>(tracer_)};
  try {
    cuda_.cupti.GetDeviceId(launch.context, &replay.counters.device);
    replay.profiler = &ProfilerFor(launch.context, replay.counters.device);
    replay.start_ns = NowNs();
    replay.profiler->Start();
  } catch (const Failure& failure) {
    has_given_up_ = true;
    Release();
    const bool ends_tracing = notice::EndsTracing(failure.code());
    ReportOnce({ends_tracing ? notice::kCountersFailed : failure.code(),
                std::string("tracing goes on without counters: ") + failure.what()});
    writer_.AddSpan(SpanKind::kProfilerSetup, {idle_ns, NowNs()}, correlation);
    return false;
  }
  writer_.AddSpan(SpanKind::kProfilerSetup, {idle_ns, replay.start_ns}, correlation);
  progress_.Begin(launch.symbol, replay.profiler->passes());
  replay_ = std::move(replay);
  return true;
}

void KernelReplayer::End(bool launch_succeeded) {
  Replay replay = std::move(*replay_);
  replay_.reset();
  const uint64_t correlation = replay.counters.correlation;
  try {
    std::optional<std::vector<double>> values = replay.profiler->Stop();
    progress_.End();
    if (values && launch_succeeded) {
      replay.counters.passes = replay.profiler->passes();
      replay.counters.metrics = replay.profiler->selection().metrics;
      replay.counters.values = std::move(*values);
      writer_.Post(
          [counters = std::move(replay.counters)](auto& builder) { builder.Add(counters); });
      failures_in_a_row_ = 0;
    } else if (launch_succeeded) {
      writer_.CountLoss(loss::kFailedReplays);
    }
  } catch (const Failure& failure) {
    progress_.End();
    Release(replay.profiler->context());  // Its state is unknown; the next replay starts afresh.
    if (launch_succeeded) NoteFailedReplay(failure);
  }
  replay.scope.reset();
  writer_.AddSpan(SpanKind::kKernelReplay, {replay.start_ns, NowNs()}, correlation);
}

void KernelReplayer::NoteFailedReplay(const Failure& failure) {
  writer_.CountLoss(loss::kFailedReplays);
  ReportOnce({failure.code(), std::string("a replay gave no counters: ") + failure.what()});
  if (++failures_in_a_row_ < kFailuresBeforeGivingUp) return;
  has_given_up_ = true;
  ReportOnce({notice::kCountersFailed,
              "tracing goes on without counters, since several replays failed in a row."});
}

bool KernelReplayer::Release(CUcontext context) {
  return 0 < std::erase_if(profilers_, [&](const auto& entry) {
           return context == nullptr || entry.second == nullptr ||
                  entry.second->context() == context;
         });
}

void KernelReplayer::ReportOnce(const Notice& notice) {
  if (reported_.insert(notice.message).second) writer_.Report(notice);
}

}  // namespace klt::agent
