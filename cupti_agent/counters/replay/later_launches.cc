#include "cupti_agent/counters/replay/later_launches.h"

#include <algorithm>
#include <utility>

#include "cupti_agent/counters/instruction_counter.h"
#include "cupti_agent/counters/replay/not_repeatable.h"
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

void LaterLaunches::Add(const ChosenLaunch& chosen, int64_t duration_ns, CountersEvent counters,
                        const std::string& why) {
  Job job{.duration_ns = duration_ns,
          .counters = std::move(counters),
          .involves_peers = InvolvesPeers(why)};
  if (set_.samples_stalls) job.methods.push_back(InstructionMethod::kSampled);
  if (set_.counts_instructions) job.methods.push_back(InstructionMethod::kCounted);
  const std::lock_guard lock(mutex_);
  if (!why.empty()) names_by_reason_[why].insert(FunctionName(chosen.launch.symbol));
  jobs_.try_emplace(KeyOf(chosen), std::move(job));
}

void LaterLaunches::NoteStream(const Launch& launch) {
  const std::lock_guard lock(mutex_);
  has_several_streams_ |=
      launch.stream == CU_STREAM_PER_THREAD ||
      first_streams_.try_emplace(launch.context, launch.stream).first->second != launch.stream;
}

bool LaterLaunches::Wants(const ChosenLaunch& chosen) {
  const std::lock_guard lock(mutex_);
  const auto job = jobs_.empty() ? jobs_.end() : jobs_.find(KeyOf(chosen));
  return job != jobs_.end() && MayGoOn(job->second);
}

bool LaterLaunches::empty() {
  const std::lock_guard lock(mutex_);
  return std::none_of(jobs_.begin(), jobs_.end(),
                      [&](const auto& each) { return MayGoOn(each.second); });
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
      scope.StopWorkRecords();
      gpu.ranges.StartPass(job.progress);
      return true;
    }
    gpu.ranges.Disable();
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
  scope.AddUnseenLaunch(
      jobs_.at(KeyOf(chosen)).counters.correlation,
      {.stream = PlaceOf(cuda_.cupti, chosen.launch), .correlation = chosen.correlation});
}

void LaterLaunches::End(const ChosenLaunch& chosen, ProfiledGpu& gpu) {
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
      output_.Write(job.counters.correlation, std::move(functions));
      job.methods.pop_front();
    }
  } catch (const Failure& failure) {
    is_over = Fail(job, gpu, failure);
  }
  if (is_over) jobs_.erase(KeyOf(chosen));
}

std::function<void()> LaterLaunches::Abandon(const ChosenLaunch& chosen, ProfiledGpu& gpu,
                                             bool gives_kernel_up) {
  const std::lock_guard lock(mutex_);
  Job& job = jobs_.at(KeyOf(chosen));
  job.progress = {};  // The pass in hand goes into their data, decoded or not.
  if (gives_kernel_up) {
    WriteWhatIsKnown(job);
    jobs_.erase(KeyOf(chosen));
  }
  return [&gpu, collector = std::shared_ptr(std::move(collector_))]() mutable {
    collector.reset();
    gpu.ranges.Disable();
  };
}

// Each pass is evaluated, since no more launches may come.
bool LaterLaunches::EndPass(Job& job, ProfiledGpu& gpu) {
  const bool is_last = gpu.ranges.StopPass(job.progress);
  std::optional<std::vector<double>> values = gpu.ranges.Evaluate(job.progress);
  if (!values) throw NothingMeasured();
  if (is_last) {
    job.counters.missing_passes = 0;
    output_.Write(std::move(job.counters), gpu, std::move(*values));
    return true;
  }
  job.counters.passes = job.progress.passes_taken();
  job.counters.missing_passes = gpu.ranges.passes() - job.counters.passes;
  job.counters.metrics = gpu.ranges.selection().metrics;
  job.counters.values = std::move(*values);
  return false;
}

bool LaterLaunches::Fail(Job& job, ProfiledGpu& gpu, const Failure& failure) {
  if (!job.methods.empty()) {
    output_.ReportOnce(MissingPart(NameOf(job.methods.front()), failure));
    job.methods.pop_front();
    return false;
  }
  gpu.ranges.Disable();  // Its state is unknown; the next pass starts afresh.
  output_.NoteFailedReplay(failure);
  WriteWhatIsKnown(job);
  return true;
}

void LaterLaunches::WriteWhatIsKnown(Job& job) {
  const size_t wanted = (set_.samples_stalls ? 1 : 0) + (set_.counts_instructions ? 1 : 0);
  if (job.counters.passes > 0) {
    output_.Write(std::move(job.counters));
  } else if (job.methods.size() < wanted) {  // Values by instruction need their launch's entry.
    output_.WriteWithoutValues(std::move(job.counters));
  }
}

std::vector<Notice> LaterLaunches::Finish() {
  const std::lock_guard lock(mutex_);
  std::vector<Notice> notices;
  for (const auto& [reason, names] : names_by_reason_) {
    notices.push_back({notice::kNoCheckpoint,
                       "no kernel is replayed if " + reason +
                           ", so each pass needs a later launch of: " + ListSome(names) + "."});
  }
  std::set<std::string> rare;
  std::set<std::string> stopped;
  for (auto& [key, job] : std::exchange(jobs_, {})) {
    (MayGoOn(job) ? rare : stopped).insert(FunctionName(std::get<0>(key)));
    WriteWhatIsKnown(job);
  }
  if (!rare.empty()) {
    notices.push_back(
        {notice::kPartOfSetMissing,
         "too few launches followed the profiled one to give all counters of: " + ListSome(rare) +
             ". Each pass, the stall samples and the counts by instruction take one launch. Run "
             "the program for longer, take a smaller set, or use --replay-mode application."});
  }
  if (!stopped.empty()) {
    notices.push_back({notice::kKernelsLeftOut,
                       "these kernels may wait for peers and for other streams, so they were "
                       "skipped: " +
                           ListSome(stopped) +
                           ". Use --sample-counters, or --replay-mode "
                           "launches if they never wait for work that is launched after them."});
  }
  return notices;
}

}  // namespace klt::agent
