#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "cupti_agent/counters/passes/launch_history.h"
#include "cupti_agent/counters/passes/step_job.h"

namespace klt::agent {

// Finds the step that repeats, and hands it to a StepJob. --replay-mode step measures each of its
// launches, and the default mode one launch of each kernel that has no counters yet.
//
// Without marks, the first loop to be seen may be one inside the step, such as a model's layers.
// So the search never ends, and a longer loop takes the place of a shorter one.
class StepPasses : public PassSchedule {
 public:
  StepPasses(const RecordOptions& options, PassRunner& runner);

  bool OnLaunch(const Submission& given) override;
  void AfterLaunch(bool succeeded) override;
  void OnRange(bool begins) override;
  void OnInterruption() override;
  void NoteMeasured(uint64_t key) override { measured_keys_.insert(key); }
  bool HasMeasured(uint64_t key) const override { return measured_keys_.contains(key); }
  bool HasMeasuredAny() const override { return complete_jobs_ > 0; }
  std::vector<Notice> Conclude() override;

 private:
  Submission Screen(Submission launch);
  void SeekUnmarkedStep();
  void EndMarkedStep();
  // The latest `length` launches are a step that has repeated.
  void Consider(size_t length);
  void Favour(size_t length);
  size_t CountUnmeasured(const std::vector<Submission>& step) const;
  void DropJob();
  void ReportLeftOut(const std::vector<Submission>& step);
  Notice ExplainNoStep() const;

  const CounterOptions options_;
  const bool is_default_mode_;
  const bool quiet_;
  PassRunner& runner_;
  LaunchHistory history_;
  Submission latest_;
  std::unordered_map<uint64_t, bool> ends_by_itself_;  // By function, once it has had a trial.

  bool uses_marks_;
  std::optional<uint64_t> step_start_;  // A count of history_, inside a marked step.
  uint64_t marked_steps_ = 0;
  std::map<uint64_t, uint32_t> sightings_;  // Of marked steps, by their hash.

  std::unique_ptr<StepJob> job_;
  uint64_t job_hash_ = 0;
  size_t jobs_ = 0;
  size_t complete_jobs_ = 0;
  size_t longest_job_ = 0;
  bool has_found_step_ = false;
  // Until that count of history_, no step of at most that length takes the job's place.
  size_t favoured_length_ = 0;
  uint64_t favoured_until_ = 0;

  std::unordered_set<uint64_t> measured_keys_;
  uint64_t measured_launches_ = 0;
  // What the dropped job with the most to measure had gathered, in case no later one does better.
  std::vector<StepJob::Result> leftovers_;
  std::vector<Submission> dropped_step_;
  std::string shortfall_;
};

}  // namespace klt::agent
