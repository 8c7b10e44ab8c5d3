#include "cupti_agent/counters/extra_runs.h"

#include <algorithm>

#include "cupti_agent/counters/instruction_counter.h"
#include "cupti_agent/counters/stall_sampler.h"
#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

constexpr int64_t kSamplesPerKernel = 100;
constexpr int64_t kShortestIntervalNs = 1000;

}  // namespace

ExtraRuns::Result ExtraRuns::Measure(const Request& request) {
  ExtraRuns runs(request);
  // The caller is inside a CUPTI callback, where a checkpoint fails and launches are unsupported.
  StartQuietThread("kernelight", [&] {
    Subscription::IgnoreCallsOfThisThread();
    request.scope.BeginOwnWork(PlaceOf(request.cuda.cupti, request.launch).context);
    Guarded([&] { runs.MeasureOnThisThread(); });
    runs.checkpoint_.reset();
    runs.flusher_.reset();
    request.scope.EndOwnWork();
  }).join();
  return std::move(runs.result_);
}

void ExtraRuns::MeasureOnThisThread() {
  const CudaAccess& cuda = request_.cuda;
  request_.gpu.ranges.Disable();
  try {
    cuda.driver.Check(cuda.driver.CtxSetCurrent(request_.launch.context), "use the context");
    if (request_.flushes_caches) flusher_.emplace(cuda.driver, request_.gpu.device);
    checkpoint_.emplace(cuda.cupti, request_.launch.context);
  } catch (const Failure& failure) {
    result_.why_no_checkpoint = failure.what();
    return;
  }
  try {
    Collect();
  } catch (const LaunchRefused&) {
    result_.was_refused = true;
  } catch (const Failure& failure) {
    result_.failure = failure;
  } catch (const std::exception& error) {  // Whatever it is, the last run must still be undone.
    result_.failure = Failure(notice::kCountersFailed, error.what());
  }
  request_.gpu.ranges.Disable();
  try {
    Undo();
  } catch (const Failure& failure) {
    // After a device fault nothing can be restored, and the program would have met it anyway.
    if (cuda.driver.CtxSynchronize() != CUDA_SUCCESS) return;
    result_.problems.push_back(
        {notice::kCountersFailed,
         std::string("an extra run of a kernel could not be undone, so do not trust the results of "
                     "this run of the program: ") +
             failure.what()});
  }
}

void ExtraRuns::Collect() {
  const CuptiLibrary& cupti = request_.cuda.cupti;
  ProfiledGpu& gpu = request_.gpu;
  CUcontext context = request_.launch.context;
  // A kernel's first run may load its code, so the second tells how long one takes.
  Run();
  Prepare();
  const int64_t start_ns = NowNs();
  Run();
  const int64_t duration_ns = NowNs() - start_ns;

  if (request_.set.samples_stalls) {
    Attempt(NameOf(InstructionMethod::kSampled),
            [&] { Add(StallSampler(cupti, context, duration_ns)); });
  }
  request_.scope.StopKernelRecords();
  if (!request_.set.sampled_metrics.empty()) {
    Attempt("samples over time", [&] { SampleOverTime(duration_ns); });
    if (gpu.sampler != nullptr) gpu.sampler->Disable();
  }
  if (request_.set.counts_instructions) {
    Attempt(NameOf(InstructionMethod::kCounted), [&] {
      Add(InstructionCounter(cupti, context, gpu.device, gpu.ranges.chip(), *request_.cubins));
    });
  }
  TakePasses();
}

void ExtraRuns::TakePasses() {
  RangeProfiler& ranges = request_.gpu.ranges;
  // CUPTI's replay restores only what the kernel changed, and so leaves the caches warm.
  if (request_.has_room_for_replay && !flusher_) {
    Prepare();
    ranges.StartReplay();
    Run();
    result_.values = ranges.StopReplay();
    return;
  }
  RangeProfiler::Progress progress;
  do {
    Prepare();
    ranges.StartPass(progress);
    Run();
  } while (!ranges.StopPass(progress));
  result_.values = ranges.Evaluate(progress);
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
  Undo();
  if (flusher_) flusher_->Flush();
}

void ExtraRuns::Run() {
  has_run_ = true;
  RunAgain(request_.cuda.driver, request_.launch);
}

void ExtraRuns::Undo() {
  if (has_run_ && checkpoint_) checkpoint_->Restore();
  has_run_ = false;
}

}  // namespace klt::agent
