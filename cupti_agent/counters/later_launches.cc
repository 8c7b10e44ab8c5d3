#include "cupti_agent/counters/later_launches.h"

#include "cupti_agent/counters/instruction_counter.h"
#include "cupti_agent/counters/stall_sampler.h"
#include "proto/kernel_name.h"
#include "proto/text.h"

namespace klt::agent {

LaterLaunches::Key LaterLaunches::KeyOf(const ChosenLaunch& chosen) {
  const Launch& launch = chosen.launch;
  return {
      std::string(launch.symbol), chosen.code_variant, launch.context, launch.grid, launch.block,
      launch.dynamic_shared_bytes};
}

void LaterLaunches::Add(const ChosenLaunch& chosen, int64_t duration_ns,
                        std::optional<CountersEvent> counters) {
  Job job{.correlation = chosen.correlation,
          .duration_ns = duration_ns,
          .counters = std::move(counters)};
  if (set_.samples_stalls) job.methods.push_back(InstructionMethod::kSampled);
  if (set_.counts_instructions) job.methods.push_back(InstructionMethod::kCounted);
  const std::lock_guard lock(mutex_);
  if (!job.is_done()) jobs_.try_emplace(KeyOf(chosen), std::move(job));
}

LaterLaunches::Want LaterLaunches::WantOf(const ChosenLaunch& chosen) {
  const std::lock_guard lock(mutex_);
  const auto job = jobs_.empty() ? jobs_.end() : jobs_.find(KeyOf(chosen));
  if (job == jobs_.end()) return Want::kNothing;
  return job->second.counters ? Want::kCounters : Want::kInstructions;
}

bool LaterLaunches::empty() {
  const std::lock_guard lock(mutex_);
  return jobs_.empty();
}

bool LaterLaunches::Begin(const ChosenLaunch& chosen, ProfiledGpu& gpu,
                          ActivityTracer::ReplayScope& scope) {
  const std::lock_guard lock(mutex_);
  const auto found = jobs_.find(KeyOf(chosen));
  if (found == jobs_.end()) return false;  // Another thread's launch came first.
  Job& job = found->second;
  CUcontext context = chosen.launch.context;
  try {
    if (job.methods.empty()) {
      scope.StopKernelRecords();
      gpu.ranges.StartPass(job.progress);
      return true;
    }
    gpu.ranges.Disable();
    if (job.methods.front() == InstructionMethod::kSampled) {
      collector_ = std::make_unique<StallSampler>(cuda_.cupti, context, job.duration_ns);
    } else {
      scope.StopKernelRecords();
      collector_ = std::make_unique<InstructionCounter>(cuda_.cupti, context, gpu.device,
                                                        gpu.ranges.chip(), *cubins_);
    }
    return true;
  } catch (const Failure& failure) {
    Fail(job, gpu, failure);
    if (job.is_done()) jobs_.erase(found);
    return false;
  }
}

void LaterLaunches::End(const ChosenLaunch& chosen, ProfiledGpu& gpu,
                        ActivityTracer::ReplayScope& scope, bool launch_succeeded) {
  const std::lock_guard lock(mutex_);
  const std::unique_ptr<InstructionCollector> collector = std::move(collector_);
  Job& job = jobs_.at(KeyOf(chosen));
  if (launch_succeeded && scope.has_stopped_kernel_records()) {
    scope.AddUnseenLaunch(job.correlation, {.stream = PlaceOf(cuda_.cupti, chosen.launch),
                                            .correlation = chosen.correlation});
  }
  try {
    if (!launch_succeeded) throw LaunchRefused();
    cuda_.driver.Check(cuda_.driver.CtxSynchronize(), "run the kernel");
    if (collector == nullptr) {
      EndPass(job, gpu);
    } else {
      std::vector<InstructionValues> functions = collector->Finish();
      for (InstructionValues& each : functions) each.stand_in_correlation = chosen.correlation;
      output_.Write(job.correlation, std::move(functions));
      job.methods.pop_front();
    }
  } catch (const Failure& failure) {
    Fail(job, gpu, failure);
  }
  if (job.is_done()) jobs_.erase(KeyOf(chosen));
}

void LaterLaunches::EndPass(Job& job, ProfiledGpu& gpu) {
  if (!gpu.ranges.StopPass(job.progress)) return;
  CountersEvent counters = std::exchange(job.counters, {}).value_or(CountersEvent{});
  if (std::optional<std::vector<double>> values = gpu.ranges.Evaluate(job.progress)) {
    output_.Write(std::move(counters), gpu, std::move(*values));
  } else {
    output_.NoteFailedReplay(std::nullopt);
  }
}

void LaterLaunches::Fail(Job& job, ProfiledGpu& gpu, const Failure& failure) {
  if (job.methods.empty()) {
    gpu.ranges.Disable();  // Its state is unknown; the next pass starts afresh.
    output_.NoteFailedReplay(failure);
    job.counters.reset();
  } else {
    output_.ReportOnce(MissingPart(NameOf(job.methods.front()), failure));
    job.methods.pop_front();
  }
}

std::optional<Notice> LaterLaunches::Finish() {
  const std::lock_guard lock(mutex_);
  if (jobs_.empty()) return std::nullopt;
  std::set<std::string> names;
  bool lacks_counters = false;
  for (auto& [key, job] : std::exchange(jobs_, {})) {
    names.insert(FunctionName(std::get<0>(key)));
    if (!job.counters) continue;
    lacks_counters = true;
    // Values by instruction need their launch's entry.
    const size_t wanted = (set_.samples_stalls ? 1 : 0) + (set_.counts_instructions ? 1 : 0);
    if (job.methods.size() < wanted) output_.WriteWithoutValues(std::move(*job.counters));
  }
  return Notice{
      notice::kPartOfSetMissing,
      std::string("too few launches followed the profiled one to give all ") +
          (lacks_counters ? "counters" : "values by instruction") + " of: " + ListSome(names) +
          ". Each pass, the stall samples and the counts by instruction take one launch. Run the "
          "program for longer, profile an earlier launch, or take a smaller set."};
}

}  // namespace klt::agent
