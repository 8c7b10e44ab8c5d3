#include "cupti_agent/counters/kernel_replayer.h"

#include <cmath>
#include <utility>

#include "cupti_agent/counters/extra_runs.h"
#include "cupti_agent/writer/host.h"
#include "proto/text.h"

namespace klt::agent {

KernelReplayer::KernelReplayer(CudaAccess& cuda, Subscription& subscription, ActivityTracer& tracer,
                               TraceWriter& writer, const RecordOptions& options)
    : cuda_(cuda),
      tracer_(tracer),
      writer_(writer),
      options_(options.counters),
      set_(Combine(options_)),
      cubins_(set_.reads_instructions() ? std::make_unique<CubinStore>(cuda.cupti, subscription)
                                        : nullptr),
      host_memory_(subscription),
      output_(writer, cubins_.get()),
      later_launches_(cuda, set_, cubins_.get(), output_),
      progress_(options) {}

ProfiledGpu& KernelReplayer::GpuOf(CUcontext context) {
  uint32_t device = 0;
  cuda_.cupti.GetDeviceId(context, &device);
  std::unique_ptr<ProfiledGpu>& gpu = gpus_[device];
  if (gpu != nullptr && gpu->ranges.context() == context) return *gpu;
  gpu.reset();  // A device's counters serve one context at a time.
  gpu = std::make_unique<ProfiledGpu>(cuda_, context, device, options_);
  gpu->ranges.Enable();  // Another program's hold on the counters shows here.
  output_.Describe(*gpu);
  return *gpu;
}

std::optional<KernelReplayer::Replay> KernelReplayer::Prepare(const ChosenLaunch& chosen) {
  // The replay would wait for earlier work anyway. Waiting here keeps that work's true times, and
  // tells the program's time from ours. After a device fault there is nothing to measure.
  const bool context_is_sound = cuda_.driver.CtxSynchronize() == CUDA_SUCCESS;
  const int64_t idle_ns = NowNs();
  writer_.AddSpan(SpanKind::kWaitBeforeReplay, {chosen.entered_ns, idle_ns}, chosen.correlation);
  if (!context_is_sound) return std::nullopt;

  Replay replay{.chosen = chosen, .scope = std::make_unique<ActivityTracer::ReplayScope>(tracer_)};
  try {
    replay.gpu = &GpuOf(chosen.launch.context);
  } catch (const Failure& failure) {
    output_.GiveUp(failure);
  }
  replay.start_ns = NowNs();
  writer_.AddSpan(SpanKind::kProfilerSetup, {idle_ns, replay.start_ns}, chosen.correlation);
  if (replay.gpu == nullptr) return std::nullopt;
  return replay;
}

KernelReplayer::Outcome KernelReplayer::Begin(const ChosenLaunch& chosen) {
  std::optional<Replay> replay = Prepare(chosen);
  if (!replay) return Outcome::kNotMeasured;
  replay->counters = {.correlation = chosen.correlation,
                      .launch = chosen.index,
                      .kernel_name = std::string(chosen.launch.symbol),
                      .device = replay->gpu->device,
                      .method = CounterMethod::kKernelReplay,
                      .cache = CacheState::kWarm};
  replay->gpu->managed.ReadClocks(replay->counters.clocks);
  const SaveRoom room = SaveRoom::Of(cuda_.driver);
  if (MustUseLaterLaunches(room)) return Await(std::move(*replay), Role::kFirstOfSeveral);
  if (!room.FitsQuickly(1)) {
    output_.ReportOnce(
        {notice::kNoCheckpoint,
         "most of the GPU's memory is in use, so each replay saves it in host memory, "
         "which is slow. For a kernel that is launched often, --replay-mode launches "
         "saves nothing."});
  }
  progress_.Begin(chosen.launch.symbol, replay->gpu->ranges.passes());
  const std::optional<Outcome> outcome = RunApart(*replay, room);
  try {
    if (!outcome) {
      replay->gpu->ranges.StartReplay();
      return Await(std::move(*replay), Role::kReplayed);
    }
  } catch (const Failure& failure) {
    progress_.End();
    output_.GiveUp(failure);
  }
  Finish(*replay);
  return outcome.value_or(Outcome::kNotMeasured);
}

bool KernelReplayer::MustUseLaterLaunches(const SaveRoom& room) {
  if (options_.mode == ReplayMode::kLaunches) return true;
  const char* reason = nullptr;
  if (!room.FitsAtAll()) {
    reason = "neither the GPU nor the host has room for a copy of the GPU's memory";
  } else if (host_memory_.MayHaveOtherWriter()) {
    reason = "another thread fills pinned or managed memory, and a replay would undo its writes";
  }
  if (reason == nullptr) return false;
  output_.ReportOnce({notice::kNoCheckpoint,
                      std::string("kernels are not replayed, since ") + reason +
                          ". Each pass is taken from a later launch of the kernel instead, with "
                          "warm caches and no samples over time."});
  return true;
}

std::optional<KernelReplayer::Outcome> KernelReplayer::RunApart(Replay& replay,
                                                                const SaveRoom& room) {
  if (!set_.reads_instructions() && set_.sampled_metrics.empty() && !options_.flushes_caches) {
    return std::nullopt;
  }
  const Launch& launch = replay.chosen.launch;
  if (!room.FitsQuickly(1) || RecordsEvent(launch)) {
    ReportNoExtraRuns(RecordsEvent(launch) ? "they would record the launch's event too early."
                                           : "the GPU has no room for a copy of its memory.");
    return std::nullopt;
  }
  ExtraRuns::Result result =
      ExtraRuns::Measure({cuda_, *replay.gpu, cubins_.get(), *replay.scope, set_,
                          options_.flushes_caches, room.FitsQuickly(2), launch});
  if (result.why_no_checkpoint) {
    ReportNoExtraRuns(*result.why_no_checkpoint);
    return std::nullopt;
  }
  progress_.End();
  for (const Notice& problem : result.problems) output_.ReportOnce(problem);
  if (result.was_refused) return Outcome::kNotMeasured;
  if (!result.values) {
    output_.NoteFailedReplay(result.failure);
    return Outcome::kDone;
  }
  replay.counters.ran_apart = true;
  if (options_.flushes_caches) replay.counters.cache = CacheState::kCold;
  replay.counters.samples = std::move(result.samples);
  output_.Write(std::move(replay.counters), *replay.gpu, std::move(*result.values));
  output_.Write(replay.chosen.correlation, std::move(result.instructions));
  return Outcome::kDone;
}

void KernelReplayer::ReportNoExtraRuns(const std::string& reason) {
  std::string message = "a kernel gets no extra runs: " + reason;
  if (set_.reads_instructions()) message += " Values by instruction come from later launches.";
  if (!set_.sampled_metrics.empty()) message += " No samples over time are taken.";
  if (options_.flushes_caches) message += " Caches stay warm.";
  output_.ReportOnce({notice::kNoCheckpoint, message});
}

KernelReplayer::Outcome KernelReplayer::BeginStandIn(const ChosenLaunch& chosen) {
  std::optional<Replay> replay = Prepare(chosen);
  if (!replay) return Outcome::kDone;
  if (later_launches_.Begin(chosen, *replay->gpu, *replay->scope)) {
    return Await(std::move(*replay), Role::kStandIn);
  }
  Finish(*replay);
  return Outcome::kDone;
}

KernelReplayer::Outcome KernelReplayer::Await(Replay replay, Role role) {
  const bool gets_stand_ins =
      role == Role::kFirstOfSeveral || (role == Role::kReplayed && set_.reads_instructions());
  if (gets_stand_ins) replay.scope->RememberKernelOf(replay.chosen.correlation);
  replay.symbol = replay.chosen.launch.symbol;
  replay.role = role;
  replay.launched_ns = NowNs();
  replay_ = std::move(replay);
  return Outcome::kUnderWay;
}

void KernelReplayer::End(bool launch_succeeded) {
  if (!replay_) return;
  Replay replay = std::move(*replay_);
  replay_.reset();
  replay.chosen.launch.symbol = replay.symbol;
  if (replay.role == Role::kReplayed) {
    EndReplay(replay, launch_succeeded);
  } else if (replay.role == Role::kStandIn) {
    later_launches_.End(replay.chosen, *replay.gpu, *replay.scope, launch_succeeded);
  } else if (launch_succeeded) {
    EndFirstOfSeveral(replay);
  }
  Finish(replay);
}

void KernelReplayer::EndReplay(Replay& replay, bool launch_succeeded) {
  std::optional<std::vector<double>> values;
  std::optional<Failure> failure;
  try {
    values = replay.gpu->ranges.StopReplay();
  } catch (const Failure& caught) {
    failure = caught;
    replay.gpu->ranges.Disable();  // Its state is unknown; the next replay starts afresh.
  }
  progress_.End();
  if (!launch_succeeded) return;
  if (!values) {
    output_.NoteFailedReplay(failure);
    return;
  }
  later_launches_.Add(replay.chosen, std::llround(std::fmax(values->front(), 0)), std::nullopt);
  output_.Write(std::move(replay.counters), *replay.gpu, std::move(*values));
}

// It has run as usual, and gives the kernel's shape and its rough duration.
void KernelReplayer::EndFirstOfSeveral(Replay& replay) {
  if (cuda_.driver.CtxSynchronize() != CUDA_SUCCESS) return;
  replay.counters.method = CounterMethod::kLaterLaunches;
  replay.counters.ran_apart = true;
  later_launches_.Add(replay.chosen, NowNs() - replay.launched_ns, std::move(replay.counters));
}

void KernelReplayer::Finish(Replay& replay) {
  replay.scope.reset();
  const Interval time{replay.start_ns, NowNs()};
  replay_ns_ += time.duration_ns();
  progress_.NoteSpent(replay_ns_);
  writer_.AddSpan(SpanKind::kKernelReplay, time, replay.chosen.correlation);
}

bool KernelReplayer::Release(CUcontext context) {
  return 0 < std::erase_if(gpus_, [&](const auto& entry) {
           return context == nullptr || entry.second == nullptr ||
                  entry.second->ranges.context() == context;
         });
}

}  // namespace klt::agent
