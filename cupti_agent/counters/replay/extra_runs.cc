#include "cupti_agent/counters/replay/extra_runs.h"

#include <algorithm>

#include "cupti_agent/counters/profilers/instruction_counter.h"
#include "cupti_agent/counters/profilers/stall_sampler.h"
#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

constexpr int64_t kSamplesPerKernel = 100;
constexpr int64_t kShortestIntervalNs = 1000;

}  // namespace

ExtraRuns::Result ExtraRuns::Measure(const Request& request) {
  ExtraRuns runs(request);
  try {
    runs.Collect();
  } catch (const Failure& failure) {
    runs.result_.failure = failure;
  } catch (const std::exception& error) {  // Whatever it is, the last run must still be undone.
    runs.result_.failure = Failure(notice::kCountersFailed, error.what());
  }
  // Its state is unknown; the next replay starts afresh.
  if (runs.result_.failure) request.gpu.ranges.Disable();
  runs.RestoreResult();
  return std::move(runs.result_);
}

void ExtraRuns::RestoreResult() {
  try {
    request_.launch.snapshot().RestoreResult();
  } catch (const std::exception& failure) {
    result_.problems.push_back(
        {notice::kCountersFailed,
         std::string("an extra run of a kernel could not be undone, so do not trust the results of "
                     "this run of the program: ") +
             failure.what()});
  }
}

void ExtraRuns::Collect() {
  const CuptiLibrary& cupti = request_.cuda.cupti;
  const MetricSet& set = request_.set;
  ProfiledGpu& gpu = request_.gpu;
  CUcontext context = gpu.ranges.context();
  if (request_.flushes_caches) flusher_.emplace(request_.cuda.driver, gpu.device);
  const bool samples = set.samples_stalls || !set.sampled_metrics.empty();
  if (samples || set.counts_instructions) gpu.ranges.Disable();
  const int64_t duration_ns = samples ? TimeRun() : 0;

  if (set.samples_stalls) {
    Attempt(NameOf(InstructionMethod::kSampled),
            [&] { Add(StallSampler(cupti, context, duration_ns)); });
  }
  request_.scope.StopWorkRecords();
  if (!set.sampled_metrics.empty()) {
    Attempt("samples over time", [&] { SampleOverTime(duration_ns); });
    if (gpu.sampler != nullptr) gpu.sampler->Disable();
  }
  if (set.counts_instructions) {
    Attempt(NameOf(InstructionMethod::kCounted), [&] {
      Add(InstructionCounter(cupti, context, gpu.device, gpu.ranges.chip(), *request_.cubins));
    });
  }
  TakePasses();
}

// The program's own launch may have loaded code, so it does not tell how long a run takes.
int64_t ExtraRuns::TimeRun() {
  Prepare();
  const int64_t start_ns = NowNs();
  Run();
  return NowNs() - start_ns;
}

void ExtraRuns::TakePasses() {
  RangeProfiler& ranges = request_.gpu.ranges;
  // CUPTI's replay needs no new start of its profiler for each launch, which takes 0.15 s.
  if (request_.launch.allows_cupti_replay() && !flusher_) {
    Prepare();
    ranges.StartReplay();
    Run();
    if (auto values = ranges.StopReplay()) result_.values = {*std::move(values)};
    return;
  }
  RangeProfiler::Progress progress{.ranges = request_.launch.series().kernels().size()};
  do {
    Prepare();
    ranges.StartPass(progress, progress.ranges);
    Run();
  } while (!ranges.StopPass(progress));
  std::vector<std::vector<double>> all;
  for (const size_t place : request_.measured) {
    std::optional<std::vector<double>> values = ranges.Evaluate(progress, place);
    if (!values) return;
    all.push_back(*std::move(values));
  }
  result_.values = std::move(all);
}

void ExtraRuns::Attempt(const char* what, const std::function<void()>& collect) {
  Prepare();
  try {
    collect();
  } catch (const Failure& failure) {
    result_.problems.push_back(MissingPart(what, failure));
  }
}

void ExtraRuns::Add(InstructionCollector&& collector) {
  Run();
  for (InstructionValues& each : collector.Finish())
    result_.instructions.push_back(std::move(each));
}

void ExtraRuns::SampleOverTime(int64_t duration_ns) {
  ProfiledGpu& gpu = request_.gpu;
  if (gpu.sampler == nullptr) {
    gpu.sampler = PmSampler::Make(request_.cuda.cupti, gpu.device, gpu.ranges.chip(), request_.set);
  }
  gpu.sampler->StartForRun(std::max(kShortestIntervalNs, duration_ns / kSamplesPerKernel));
  const int64_t start_ns = NowNs();
  Run();
  result_.samples = gpu.sampler->StopAndTrim({start_ns, NowNs()});
}

void ExtraRuns::Prepare() {
  request_.launch.snapshot().Rewind();
  if (flusher_) flusher_->Flush();
}

}  // namespace klt::agent
