#include "cupti_agent/counters/passes/step_passes.h"

#include <algorithm>

#include "cupti_agent/counters/selection/launch_origin.h"
#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

// The earlier ones are the warm-up, and give true times as well.
constexpr uint32_t kSightingsNeeded = 3;
constexpr size_t kMostKindsOfStep = 4096;
// A program whose shapes keep changing would otherwise never get back to its own speed.
constexpr size_t kMostCompleteJobs = 4;
constexpr size_t kMostJobs = 16;
constexpr uint64_t kStepsOfPatience = 16;

// The loops in which a model gets its first weights, and is cast to another type.
bool OnlyInitialises(const std::vector<Submission>& step) {
  return std::ranges::all_of(step, [](const Submission& launch) {
    return IsInitialisingKernel(launch.symbol) || IsCastKernel(launch.symbol);
  });
}

}  // namespace

StepPasses::StepPasses(const RecordOptions& options, PassRunner& runner)
    : options_(options.counters),
      is_default_mode_(options_.mode == ReplayMode::kAuto),
      quiet_(options.quiet),
      runner_(runner),
      uses_marks_(!options_.step.empty()) {}

bool StepPasses::OnLaunch(const Submission& given) {
  if (!uses_marks_) {
    SeekUnmarkedStep();
  } else if (!step_start_) {
    return false;
  }
  const Submission launch = latest_ = Screen(given);
  history_.Add(launch);
  if (runner_.is_in_trial()) {
    if (job_ != nullptr) job_->LeaveStep();
    return true;
  }
  if (job_ == nullptr) return false;
  const bool is_in_pass = job_->OnLaunch(launch);
  if (is_in_pass) history_.MarkLatestUntraced();
  if (job_->has_matched_step()) Favour(job_->step().size());
  return is_in_pass;
}

// Begins the trial of a kernel that has had none. One that has not passed it is kept out of passes.
Submission StepPasses::Screen(Submission launch) {
  if (launch.kind != Submission::Kind::kKernel || runner_.output().has_given_up()) return launch;
  const auto tried = ends_by_itself_.find(launch.function);
  if (tried == ends_by_itself_.end()) runner_.Abandon();
  if (tried != ends_by_itself_.end() ? tried->second : runner_.BeginTrial(launch.context)) {
    return launch;
  }
  launch.KeepOutOfPasses();
  return launch;
}

// Between two launches, so that the next can be the first of a step.
void StepPasses::SeekUnmarkedStep() {
  if (history_.count() == 0) return;
  if (const std::optional<size_t> length = history_.FindLoop()) Consider(*length);
  if (job_ == nullptr || (job_->is_in_step() && !job_->has_matched_step())) return;
  if (history_.HashOfLatest(job_->step().size()) == job_hash_) job_->BeginStep();
}

void StepPasses::AfterLaunch(bool succeeded) {
  const bool was_trial = runner_.is_in_trial();
  const bool has_ended = was_trial ? runner_.EndTrial() : job_->AfterLaunch(succeeded);
  if (!has_ended) runner_.output().NoteWaitingKernel(latest_.symbol);
  if (!has_ended || (was_trial && succeeded)) ends_by_itself_[latest_.function] = has_ended;
  if (was_trial) return;
  if (runner_.is_open()) return;
  const int64_t start_ns = NowNs();
  std::vector<StepJob::Result> results = job_->TakeResults(/*is_last_call=*/false);
  for (auto& [key, counters] : results) {
    measured_keys_.insert(key);
    runner_.output().Write(std::move(counters));
  }
  measured_launches_ += results.size();
  if (job_->is_complete()) {
    // Not again, even if CUPTI gave no values.
    for (const Submission& launch : job_->step()) {
      if (launch.is_chosen) measured_keys_.insert(launch.key);
    }
    // A shorter loop that ended early was a part of this one, or of the program's start.
    if (dropped_step_.size() < job_->step().size()) shortfall_.clear();
    if (job_->announces()) Say("the step has its counters, and the program goes on at full speed");
    job_.reset();
    ++complete_jobs_;
    favoured_until_ = 0;
    runner_.Release();
  }
  if (!results.empty()) runner_.NoteOwnTime(start_ns);
}

void StepPasses::OnRange(bool begins) {
  if (!std::exchange(uses_marks_, true)) {
    DropJob();
    favoured_until_ = 0;
  }
  if (begins) {
    step_start_ = history_.count();
    if (job_ != nullptr) job_->BeginStep();
  } else {
    EndMarkedStep();
  }
}

void StepPasses::EndMarkedStep() {
  if (job_ != nullptr) job_->LeaveStep();
  const uint64_t length = history_.count() - step_start_.value_or(history_.count());
  step_start_.reset();
  ++marked_steps_;
  if (length == 0 || length > LaunchHistory::kLongestStep) return;
  if (sightings_.size() >= kMostKindsOfStep) sightings_.clear();
  if (++sightings_[history_.HashOfLatest(length)] >= kSightingsNeeded) Consider(length);
}

void StepPasses::OnInterruption() {
  if (job_ != nullptr) job_->Interrupt();
}

void StepPasses::Favour(size_t length) {
  favoured_length_ = length;
  favoured_until_ = history_.count() + kStepsOfPatience * length;
}

void StepPasses::Consider(size_t length) {
  const bool is_longer = !uses_marks_ && length > favoured_length_;
  const bool is_awaited = job_ == nullptr && length == favoured_length_;
  if (history_.count() < favoured_until_ && !is_longer && !is_awaited) return;
  // The default mode's later jobs are small, since each has only the kernels that are new.
  const size_t factor = is_default_mode_ ? 4 : 1;
  const bool has_had_enough =
      complete_jobs_ >= factor * kMostCompleteJobs || jobs_ >= factor * kMostJobs;
  if (has_had_enough && (uses_marks_ || length < 2 * longest_job_)) return;

  std::vector<Submission> step;
  uint64_t allowed = options_.launch_count.value_or(UINT64_MAX) - measured_launches_;
  bool is_traced = true;
  for (auto [launch, was_traced] : history_.Latest(length)) {
    launch.is_chosen = launch.is_chosen && allowed > 0;
    allowed -= launch.is_chosen ? 1 : 0;
    is_traced &= was_traced;
    step.push_back(launch);
  }
  if (!uses_marks_ && OnlyInitialises(step)) return;
  // After a model's layers, this is its optimiser going through the weights within one step.
  const bool is_optimiser = has_found_step_ && length == 1 && IsMultiTensorKernel(step[0].symbol);
  if (is_default_mode_ && !uses_marks_ && is_optimiser) return;
  const bool has_news = CountUnmeasured(step) > 0;
  if (!std::exchange(has_found_step_, true) || has_news) ReportLeftOut(step);
  if (!has_news) return;
  DropJob();
  Favour(length);
  if (!is_traced) return;  // The next one will be, now that no pass is taken.
  job_hash_ = history_.HashOfLatest(length);
  if (is_default_mode_) {
    for (Submission& launch : step) launch.is_chosen &= !measured_keys_.contains(launch.key);
    StepJob::ChooseOneOfEach(step);
    if (!uses_marks_) {
      const size_t beginning = StepJob::BestBeginning(step);
      std::ranges::rotate(step, step.begin() + static_cast<ptrdiff_t>(beginning));
      job_hash_ = history_.HashAfter(beginning, length);
    }
  }
  const bool announces = !quiet_ && !is_default_mode_ && (uses_marks_ || length > 1);
  job_ = std::make_unique<StepJob>(std::move(step), runner_, announces);
  longest_job_ = std::max(longest_job_, length);
  ++jobs_;
}

void StepPasses::ReportLeftOut(const std::vector<Submission>& step) {
  if (is_default_mode_) return;  // They are replayed.
  for (const Submission& launch : step) {
    if (launch.kind == Submission::Kind::kKernel) continue;
    runner_.output().ReportOnce(
        {notice::kKernelsLeftOut,
         launch.kind == Submission::Kind::kGraph
             ? "the step launches CUDA graphs, whose kernels step mode does not measure. Kernel "
               "replay does, and --replay-mode range measures a whole graph."
             : "the step has kernels that wait for each other or for other GPUs, which run without "
               "counters. --sample-counters covers them."});
  }
}

size_t StepPasses::CountUnmeasured(const std::vector<Submission>& step) const {
  return std::count_if(step.begin(), step.end(), [&](const Submission& launch) {
    return launch.is_chosen && !measured_keys_.contains(launch.key);
  });
}

void StepPasses::DropJob() {
  if (job_ == nullptr) return;
  job_->Interrupt();
  if (CountUnmeasured(job_->step()) >= CountUnmeasured(dropped_step_)) {
    shortfall_ = job_->ExplainShortfall();
    dropped_step_ = job_->step();
    leftovers_ = job_->TakeResults(/*is_last_call=*/true);
  }
  job_.reset();
}

std::vector<Notice> StepPasses::Conclude() {
  DropJob();
  const bool lacks_some = CountUnmeasured(dropped_step_) > 0;
  for (auto& [key, counters] : leftovers_) {
    if (is_default_mode_ ? !measured_keys_.contains(key) : lacks_some) {
      runner_.output().Write(std::move(counters));
    }
  }
  if (runner_.output().has_given_up()) return {};
  if (!has_found_step_) return {ExplainNoStep()};
  if (!lacks_some || shortfall_.empty()) return {};
  return {
      {notice::kPassesMissing,
       shortfall_ + (leftovers_.empty() ? "" : " What was gathered is kept, marked partial.") +
           (is_default_mode_ ? " Run more steps of one shape, or give --replay-mode kernel, which "
                               "is slower but needs no loop."
                             : " Run more steps of one shape, or take fewer metrics.")}};
}

Notice StepPasses::ExplainNoStep() const {
  if (is_default_mode_) {
    return {notice::kNoRepetition,
            "some kernels have no counters, because they were left to the program's loop and none "
            "came. Run 15 steps of one shape, or give --replay-mode kernel, which is slower but "
            "needs no loop."};
  }
  const std::string none = "no counters were taken: ";
  const std::string others =
      " For work that never repeats, use kernel replay or --sample-counters.";
  if (!uses_marks_) {
    return {notice::kNoRepetition,
            none + "no sequence among the " + std::to_string(history_.count()) +
                " launches came often enough in a row to be a step. Run more steps, or name the "
                "step's NVTX range with --step." +
                others};
  }
  const std::string name = options_.step.empty() ? "the marked step" : "'" + options_.step + "'";
  if (marked_steps_ == 0) {
    return {notice::kNoRepetition, none + "no NVTX range named " + name +
                                       " came after CUDA had started. `kernelight stats` lists "
                                       "the names; without --step the loop is found by itself."};
  }
  return {notice::kNoRepetition,
          none + name + " came " + std::to_string(marked_steps_) + " times, but never " +
              std::to_string(kSightingsNeeded) +
              " times with the same kernels and shapes. Run more steps, with inputs of one size." +
              others};
}

}  // namespace klt::agent
