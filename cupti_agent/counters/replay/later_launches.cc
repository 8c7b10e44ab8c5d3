#include "cupti_agent/counters/replay/later_launches.h"

#include <utility>

#include "common/base/kernel_name.h"
#include "common/base/text.h"
#include "cupti_agent/counters/profilers/instruction_counter.h"
#include "cupti_agent/counters/profilers/stall_sampler.h"

namespace klt::agent {

LaterLaunches::LaterLaunches(const CudaAccess& cuda, const CounterOptions& options,
                             CubinStore* cubins, CounterOutput& output)
    : cuda_(cuda), options_(options), set_(Combine(options)), cubins_(cubins), output_(output) {}

LaterLaunches::Key LaterLaunches::KeyOf(const ChosenLaunch& chosen) {
  const Launch& launch = chosen.launch;
  return {
      std::string(launch.symbol), chosen.code_variant, launch.context, launch.grid, launch.block,
      launch.dynamic_shared_bytes};
}

void LaterLaunches::Add(const ChosenLaunch& chosen, int64_t duration_ns, CountersEvent counters,
                        const std::string& why, bool may_wait) {
  Job job{.duration_ns = duration_ns, .counters = std::move(counters)};
  if (set_.samples_stalls) job.methods.push_back(InstructionMethod::kSampled);
  if (set_.counts_instructions) job.methods.push_back(InstructionMethod::kCounted);
  const std::lock_guard lock(mutex_);
  const std::string name = FunctionName(chosen.launch.symbol);
  if (!why.empty()) names_by_reason_[why].insert(name);
  if (may_wait && options_.mode != ReplayMode::kLaunches) MakeGroup(job, name);
  jobs_.try_emplace(KeyOf(chosen), std::move(job));
}

bool LaterLaunches::Wants(const ChosenLaunch& chosen) {
  const std::lock_guard lock(mutex_);
  return !jobs_.empty() && jobs_.contains(KeyOf(chosen));
}

bool LaterLaunches::empty() {
  const std::lock_guard lock(mutex_);
  return jobs_.empty();
}

void LaterLaunches::MakeGroup(Job& job, const std::string& name) {
  grouped_.insert(name);
  job.methods.clear();
  job.progress = {.is_group = true};
  job.counters.kernel_name = "[launch of " + name + "]";
  job.counters.method = CounterMethod::kRepetitions;
  job.counters.group_end_correlation = job.counters.correlation;
}

RangeProfiler& LaterLaunches::ProfilerOf(const Job& job, ReplayGpu& gpu) const {
  if (!job.progress.is_group) return gpu.ranges;
  if (gpu.groups) return *gpu.groups;
  CounterOptions options = options_;
  options.mode = ReplayMode::kRange;
  return gpu.groups.emplace(cuda_.cupti, gpu.ranges.context(), gpu.device, options);
}

bool LaterLaunches::Begin(const ChosenLaunch& chosen, ReplayGpu& gpu,
                          ActivityTracer::ReplayScope& scope) {
  const std::lock_guard lock(mutex_);
  const auto found = jobs_.find(KeyOf(chosen));
  if (found == jobs_.end()) return false;  // Another thread's launch came first.
  Job& job = found->second;
  CUcontext context = chosen.launch.context;
  try {
    // Each turn gets a new profiler, so that no kernel's pass inherits state from another's.
    const bool is_new_turn = std::exchange(latest_key_, found->first) != found->first;
    if (is_new_turn || !job.methods.empty() || job.progress.is_group) gpu.ranges.Disable();
    if (job.methods.empty()) {
      // Once SASS metrics have been taken, CUPTI 13.0 cannot decode the passes of a Range Profiler
      // whose forerunner stopped between passes, nor of any later one. Groups are spared.
      job.progress.prefers_sessions = set_.counts_instructions && !job.progress.is_group;
      scope.StopWorkRecords();
      ProfilerOf(job, gpu).StartPass(job.progress);
      return true;
    }
    if (job.methods.front() == InstructionMethod::kSampled) {
      collector_ = std::make_unique<StallSampler>(cuda_.cupti, context, job.duration_ns);
    } else {
      scope.StopWorkRecords();
      collector_ = std::make_unique<InstructionCounter>(cuda_.cupti, context, gpu.device,
                                                        gpu.ranges.chip(), *cubins_);
    }
    return true;
  } catch (const Failure& failure) {
    if (Fail(job, gpu, failure)) jobs_.erase(found);
    return false;
  }
}

void LaterLaunches::Note(const ChosenLaunch& chosen, ActivityTracer::ReplayScope& scope) {
  if (!scope.has_stopped_work_records()) return;
  const std::lock_guard lock(mutex_);
  const CountersEvent& first = jobs_.at(KeyOf(chosen)).counters;
  scope.AddUnseenLaunch({first.correlation, first.graph_node},
                        {.stream = PlaceOf(cuda_.cupti, chosen.launch),
                         .correlation = chosen.correlation,
                         .graph_node = chosen.graph_node});
}

void LaterLaunches::End(const ChosenLaunch& chosen, ReplayGpu& gpu) {
  const std::lock_guard lock(mutex_);
  const std::unique_ptr<InstructionCollector> collector = std::move(collector_);
  Job& job = jobs_.at(KeyOf(chosen));
  bool is_over = false;
  try {
    cuda_.driver.Check(cuda_.driver.CtxSynchronize(), "run the kernel");
    if (collector == nullptr) {
      is_over = EndPass(job, gpu);
    } else {
      std::vector<InstructionValues> functions = collector->Finish();
      for (InstructionValues& each : functions) each.stand_in_correlation = chosen.correlation;
      output_.WriteInstructions(job.counters, std::move(functions));
      job.methods.pop_front();
    }
  } catch (const Failure& failure) {
    is_over = Fail(job, gpu, failure);
  }
  if (is_over) jobs_.erase(KeyOf(chosen));
}

std::function<void()> LaterLaunches::Abandon(const ChosenLaunch& chosen, ReplayGpu& gpu,
                                             bool gives_kernel_up) {
  const std::lock_guard lock(mutex_);
  Job& job = jobs_.at(KeyOf(chosen));
  job.progress = {
      .is_group = job.progress.is_group};  // The pass in hand goes into their data, decoded or not.
  if (gives_kernel_up) {
    WriteWhatIsKnown(job);
    jobs_.erase(KeyOf(chosen));
  }
  return [&gpu, collector = std::shared_ptr(std::move(collector_))]() mutable {
    collector.reset();
    gpu.DisableProfilers();
  };
}

// Each pass is evaluated, since no more launches may come.
bool LaterLaunches::EndPass(Job& job, ReplayGpu& gpu) {
  RangeProfiler& profiler = ProfilerOf(job, gpu);
  const bool is_last = profiler.StopPass(job.progress);
  if (job.progress.is_group) profiler.Disable();
  std::optional<std::vector<double>> values = profiler.Evaluate(job.progress);
  if (!values) throw NothingMeasured();
  job.counters.passes = job.progress.passes_taken();
  job.counters.missing_passes = profiler.passes() - job.counters.passes;
  job.counters.metrics = profiler.selection().metrics;
  job.counters.values = std::move(*values);
  if (!is_last) return false;
  gpu.managed.ReadClocks(job.counters.clocks);
  output_.Write(std::move(job.counters));
  return true;
}

bool LaterLaunches::Fail(Job& job, ReplayGpu& gpu, const Failure& failure) {
  if (!job.methods.empty()) {
    output_.ReportOnce(MissingPart(NameOf(job.methods.front()), failure));
    job.methods.pop_front();
    return false;
  }
  gpu.DisableProfilers();  // Their state is unknown; the next pass starts afresh.
  output_.NoteFailedReplay(failure);
  WriteWhatIsKnown(job);
  return true;
}

void LaterLaunches::WriteWhatIsKnown(Job& job) {
  const size_t wanted = (set_.samples_stalls ? 1 : 0) + (set_.counts_instructions ? 1 : 0);
  if (job.counters.passes > 0) {
    output_.Write(std::move(job.counters));
  } else if (job.methods.size() < wanted && !job.progress.is_group) {
    // Values by instruction need their launch's entry.
    output_.WriteWithoutValues(std::move(job.counters));
  }
}

std::vector<Notice> LaterLaunches::Finish() {
  const std::lock_guard lock(mutex_);
  std::vector<Notice> notices;
  notices.reserve(names_by_reason_.size());
  for (const auto& [reason, names] : names_by_reason_) {
    notices.push_back({notice::kNoCheckpoint,
                       "each pass of " + ListSome(names) +
                           " takes a later launch. Such a kernel is not replayed, because " +
                           reason + "."});
  }
  std::set<std::string> rare;
  for (auto& [key, job] : std::exchange(jobs_, {})) {
    rare.insert(FunctionName(std::get<0>(key)));
    WriteWhatIsKnown(job);
  }
  if (!rare.empty()) {
    notices.push_back(
        {notice::kPartOfSetMissing,
         "too few launches followed the profiled one to give all counters of: " + ListSome(rare) +
             ". Each pass, the stall samples and the counts by instruction take one launch. Run "
             "the program for longer, take a smaller set, or use --replay-mode application."});
  }
  if (!grouped_.empty()) {
    notices.push_back(
        {notice::kPartOfSetMissing,
         "the later launches of " + ListSome(grouped_) +
             " were counted as groups, without FLOP/s or source lines, because their code has "
             "volatile or atomic reads, or is older than kernelight_start. If they never wait for "
             "work that is launched after them, --replay-mode launches gives those too."});
  }
  return notices;
}

}  // namespace klt::agent
