#include "cupti_agent/counters/passes/pass_runner.h"

#include <algorithm>
#include <cmath>
#include <thread>
#include <utility>

#include "cupti_agent/counters/profilers/counter_claim.h"
#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

constexpr size_t kMostCounterDataBytes = size_t{2} << 30;
constexpr const char* kCheckedMetric = "smsp__inst_executed.sum";
constexpr int64_t kLaunchPatienceNs = 1'000'000'000;

std::optional<size_t> PlaceOfCheckedMetric(const RangeProfiler& profiler) {
  const std::vector<MetricInfo>& metrics = profiler.selection().metrics;
  for (size_t i = 0; i < metrics.size(); ++i) {
    if (metrics[i].name == kCheckedMetric) return i;
  }
  return std::nullopt;
}

}  // namespace

PassRunner::Gpu::Gpu(const CudaAccess& cuda, CUcontext context, uint32_t device,
                     const CounterOptions& options)
    : main(cuda, context, device, options) {
  if (main.ranges.passes() > 1 && PlaceOfCheckedMetric(main.ranges) && !options.reruns_program()) {
    checker =
        std::make_unique<RangeProfiler>(main.ranges, CounterOptions{.metrics = {kCheckedMetric}});
  }
  // Another program's hold on the counters shows here. A check takes a fiftieth of basic's room.
  const size_t bytes = main.ranges.BytesFor(1);
  most_ranges = std::max<size_t>(1, kMostCounterDataBytes / (bytes + bytes / 8 + 1));
}

bool PassRunner::Gpu::is_enabled() const {
  return main.ranges.is_enabled() || (checker != nullptr && checker->is_enabled());
}

void PassRunner::Gpu::Disable() {
  main.ranges.Disable();
  if (checker != nullptr) checker->Disable();
}

PassRunner::PassRunner(const RecordingParts& parts, const RecordOptions& options,
                       const Shared& shared)
    : parts_(parts),
      options_(options.counters),
      captures_(shared.captures),
      idle_(parts),
      output_(shared.output),
      free_counters_(shared.free_counters),
      status_(options.quiet, /*always_logged=*/0) {}

PassRunner::~PassRunner() {
  if (owes_release_) Guarded([this] { Leak(std::move(gpus_)); });
}

bool PassRunner::BeginTrial(CUcontext context) {
  if (!is_open() && !captures_.IsAnyOpen() && WaitUntilIdle(context)) trial_context_ = context;
  return is_in_trial();
}

bool PassRunner::EndTrial() {
  const int64_t start_ns = NowNs();
  const IdleWatch::State state = idle_.WaitForLaunch(std::exchange(trial_context_, nullptr));
  parts_.writer.AddSpan(SpanKind::kWaitBeforeReplay, {start_ns, NowNs()});
  return state != IdleWatch::State::kBusy;
}

bool PassRunner::Prepare(CUcontext context) {
  if (output_.has_given_up() || captures_.IsAnyOpen() || is_over_budget()) return false;
  uint32_t device = 0;
  if (!parts_.cuda.cupti.GetDeviceId.Tolerate(context, &device)) return false;
  const bool is_new = !gpus_.contains(device) || gpus_.at(device)->main.ranges.context() != context;
  if (is_new && (!WaitUntilIdle(context) || !free_counters_())) return false;
  if (!gpus_.contains(device)) SetUp(context, device);
  if (output_.has_given_up()) return false;
  gpu_ = gpus_.at(device).get();
  if (gpu_->main.ranges.context() != context) {
    gpu_->main.ranges.MoveTo(context);
    if (gpu_->checker != nullptr) gpu_->checker->MoveTo(context);
  }
  return true;
}

void PassRunner::SetUp(CUcontext context, uint32_t device) {
  const int64_t start_ns = NowNs();
  try {
    const CounterClaim claim(parts_.cuda.driver, device);
    CounterOptions options = options_;
    if (options.mode == ReplayMode::kAuto) options.mode = ReplayMode::kStep;
    auto gpu = std::make_unique<Gpu>(parts_.cuda, context, device, options);
    output_.Describe(gpu->main);
    gpus_[device] = std::move(gpu);
    const MetricSet set = Combine(options_);
    if (set.reads_instructions() || !set.sampled_metrics.empty()) {
      output_.ReportOnce({notice::kPartOfSetMissing,
                          "this replay mode takes the set's counters, but no values by instruction "
                          "and no samples over time. For those, use kernel replay with -k NAME."});
    }
  } catch (const Failure& failure) {
    output_.GiveUp(failure);
  }
  NoteOwnTime(start_ns);
}

void PassRunner::NoteOwnTime(int64_t start_ns) {
  parts_.writer.AddSpan(SpanKind::kProfilerSetup, {start_ns, NowNs()});
}

Measurement PassRunner::NewMeasurement(size_t ranges, bool is_group) const {
  Measurement measurement{.passes = {.ranges = ranges, .is_group = is_group},
                          .device = gpu_->main.device};
  if (gpu_->checker != nullptr) measurement.check = measurement.passes;
  return measurement;
}

// Earlier work would land in the pass. Waiting for it also keeps its true times.
bool PassRunner::WaitUntilIdle(CUcontext context) {
  const int64_t start_ns = NowNs();
  while (launches_under_way_ > 0 && NowNs() < start_ns + kLaunchPatienceNs)
    std::this_thread::yield();
  const IdleWatch::State state =
      launches_under_way_ > 0 ? IdleWatch::State::kBusy : idle_.WaitForEarlierWork(context);
  parts_.writer.AddSpan(SpanKind::kWaitBeforeReplay, {start_ns, NowNs()});
  if (state == IdleWatch::State::kBusy) parts_.writer.CountLoss(loss::kSkippedBusy);
  return state == IdleWatch::State::kIdle;
}

RangeProfiler& PassRunner::OpenProfiler() const {
  return is_check_ ? *gpu_->checker : gpu_->main.ranges;
}

RangeProfiler::Progress& PassRunner::OpenProgress() const {
  return is_check_ && open_->check ? *open_->check : open_->passes;
}

bool PassRunner::Begin(Measurement& measurement, size_t most_ranges) {
  if (!WaitUntilIdle(gpu_->main.ranges.context()) || !free_counters_()) return false;
  if (owes_release_ && !Release(IdleWatch::Effort::kWait)) return false;
  start_ns_ = NowNs();
  open_ = &measurement;
  is_check_ = measurement.passes.is_complete();
  try {
    if (measurement.passes.passes_taken() == 0) {
      measurement.clocks = {};
      gpu_->main.managed.ReadClocks(measurement.clocks);
    }
    // A context has one profiler at a time.
    if (gpu_->checker != nullptr) (is_check_ ? gpu_->main.ranges : *gpu_->checker).Disable();
    parts_.tracer.SuspendWorkRecords();
    OpenProfiler().StartPass(OpenProgress(), most_ranges);
    parts_.end_before_exit_handlers();
    return true;
  } catch (const Failure& failure) {
    OpenProfiler().Disable();
    output_.NoteFailedReplay(failure);
  } catch (const std::bad_alloc&) {
    OpenProfiler().Disable();
    output_.GiveUp({notice::kCountersFailed,
                    "the host has no room for the counter data. Choose fewer kernels with -k."});
  }
  Close();
  return false;
}

bool PassRunner::AwaitWork() {
  if (idle_.WaitForLaunch(OpenProfiler().context()) != IdleWatch::State::kBusy) return true;
  RangeProfiler::Progress& progress = OpenProgress();
  progress = {.ranges = progress.ranges, .is_group = progress.is_group};
  owes_release_ = true;
  Close();
  return false;
}

bool PassRunner::End() {
  if (!is_open()) return true;
  if (!AwaitWork()) return false;
  RangeProfiler& profiler = OpenProfiler();
  RangeProfiler::Progress& progress = OpenProgress();
  const InContext in_context(parts_.cuda.driver, profiler.context());
  try {
    const bool is_last = profiler.StopPass(progress);
    if (!profiler.HoldsItsRanges(progress)) {
      if (profiler.CountRanges(progress) == 0) throw NothingMeasured();
      throw Failure(notice::kCountersFailed,
                    "CUPTI saw other kernels in a pass than the program launched. Choose fewer "
                    "with -k, or use kernel replay.");
    }
    if (is_last && !is_check_) gpu_->main.managed.ReadClocks(open_->clocks);
  } catch (const Failure& failure) {
    profiler.Disable();
    progress = {.ranges = progress.ranges, .is_group = progress.is_group};  // It may be spoilt.
    output_.NoteFailedReplay(failure);
  }
  Close();
  return true;
}

void PassRunner::Abandon() {
  if (!is_open() || !AwaitWork()) return;
  const InContext in_context(parts_.cuda.driver, OpenProfiler().context());
  OpenProfiler().AbandonPass(OpenProgress());
  Close();
}

void PassRunner::Close() {
  open_ = nullptr;
  status_.Clear();
  if (output_.has_given_up() || is_over_budget()) Release();
  parts_.end_before_exit_handlers();
  parts_.tracer.ResumeWorkRecords();
  const Interval time{start_ns_, NowNs()};
  spent_ns_ += time.duration_ns();
  parts_.writer.AddSpan(SpanKind::kCounterPasses, time);
  parts_.writer.Post([count = std::exchange(untraced_launches_, 0)](ChunkBuilder& builder) {
    builder.description().CountLoss(loss::kLaunchesInPasses, count);
  });
}

std::optional<CountersEvent> PassRunner::Evaluate(const Measurement& measurement, size_t range) {
  const uint32_t taken = measurement.passes.passes_taken();
  if (taken == 0) return std::nullopt;
  const Gpu& gpu = *gpus_.at(measurement.device);
  try {
    auto values = gpu.main.ranges.Evaluate(measurement.passes, range);
    if (!values) return std::nullopt;
    CountersEvent counters{.device = measurement.device,
                           .passes = taken,
                           .cache = CacheState::kWarm,
                           .metrics = gpu.main.ranges.selection().metrics,
                           .values = *std::move(values),
                           .ran_apart = true,
                           .clocks = measurement.clocks,
                           .missing_passes = gpu.main.ranges.passes() - taken};
    if (!measurement.check || !measurement.check->is_complete()) return counters;
    if (const auto again = gpu.checker->Evaluate(*measurement.check, range)) {
      const double first = counters.values[PlaceOfCheckedMetric(gpu.main.ranges).value_or(0)];
      const double second = (*again)[PlaceOfCheckedMetric(*gpu.checker).value_or(0)];
      const double spread =
          first == second ? 0 : std::abs(first - second) / std::max(first, second);
      if (!std::isnan(spread)) counters.work_spread = static_cast<float>(spread);
    }
    return counters;
  } catch (const Failure& failure) {
    output_.NoteFailedReplay(failure);
    return std::nullopt;
  }
}

void PassRunner::NoteLaunch() {
  if (is_open()) {
    ++untraced_launches_;
  } else if (owes_release_ && launches_under_way_ == 0) {
    Release();
  }
}

bool PassRunner::Release(IdleWatch::Effort effort) {
  const bool may_be_in_pass = std::exchange(owes_release_, false);
  for (const auto& [device, gpu] : gpus_) {
    if (!gpu->is_enabled()) continue;
    CUcontext context = gpu->main.ranges.context();
    if (captures_.IsAnyOpen() || !idle_.MayStopCollectors(context, effort)) {
      owes_release_ = true;
      continue;
    }
    // CUPTI ends a pass with a kernel of its own.
    if (may_be_in_pass) Guarded([&] { parts_.tracer.SuspendWorkRecords(); });
    const InContext in_context(parts_.cuda.driver, context);
    gpu->Disable();
    if (may_be_in_pass) parts_.tracer.ResumeWorkRecords();
  }
  return !owes_release_;
}

void PassRunner::Forget(CUcontext context) {
  if (is_open() && OpenProfiler().context() == context) {
    OpenProfiler().AbandonPass(OpenProgress());
    Close();
  }
  for (const auto& [device, gpu] : gpus_) {
    if (gpu->main.ranges.context() == context) gpu->Disable();
  }
}

}  // namespace klt::agent
