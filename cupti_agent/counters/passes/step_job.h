#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cupti_agent/counters/passes/pass_runner.h"

namespace klt::agent {

// Gathers the counters of one traced step from the later steps that match it.
//
// A pass measures every kernel from its start to its stop, so the step is cut into windows: around
// graph launches and kernels that wait for other GPUs, around long stretches with no chosen launch,
// and where the counter data would grow too large. As many windows as fit in memory take their
// passes in the same steps.
class StepJob {
 public:
  struct Window {
    size_t first = 0;
    size_t end = 0;
    size_t round = 0;  // Windows of one round share their steps.
    Measurement measurement{};
  };

  // Windows over all chosen launches, with no measurements yet. A round has at most `most`
  // launches.
  static std::vector<Window> CutIntoWindows(const std::vector<Submission>& step, size_t most);

  // Leaves one launch of each distinct kernel chosen, so that they lie close together.
  static void ChooseOneOfEach(std::vector<Submission>& step);

  // A loop without marks may begin anywhere. This is the place that makes its windows shortest.
  static size_t BestBeginning(const std::vector<Submission>& step);

  // `step` has a chosen launch. With `announces`, it says how many steps it needs.
  StepJob(std::vector<Submission> step, PassRunner& runner, bool announces)
      : step_(std::move(step)), runner_(runner), announces_(announces) {}

  const std::vector<Submission>& step() const { return step_; }
  bool announces() const { return announces_; }

  // The next launch is the first of a step.
  void BeginStep();
  // No more launches belong to this step.
  void LeaveStep();
  // The same, for a cause that says nothing of the step's kernels, such as the program's end.
  void Interrupt();
  bool is_in_step() const { return position_.has_value(); }
  bool has_matched_step() const { return position_ == step_.size(); }

  // As in PassSchedule.
  bool OnLaunch(const Submission& launch);
  // Returns false if the kernel did not end.
  bool AfterLaunch(bool succeeded);

  bool is_complete() const { return is_planned_ && first_window_ == windows_.size(); }

  // Values with their launch's key. Each window gives them once: when it is complete, or else, with
  // `is_last_call`, as far as it has got.
  using Result = std::pair<uint64_t, CountersEvent>;
  std::vector<Result> TakeResults(bool is_last_call);

  // Empty if it has all of its values.
  std::string ExplainShortfall() const;

 private:
  void Plan();
  bool BeginPass(const Submission& launch, Window& window);
  bool IsInRound(size_t window) const;
  bool IsRoundComplete() const;
  uint32_t StepsLeft() const;
  std::string TimeLeft() const;

  const std::vector<Submission> step_;
  PassRunner& runner_;
  const bool announces_;

  bool is_planned_ = false;
  std::vector<Window> windows_;
  size_t chosen_ = 0;
  size_t largest_window_ = 1;
  uint32_t turns_ = 0;       // Steps that a window takes.
  size_t first_window_ = 0;  // Of the round in hand.

  // Of the next launch; nothing while the program does other work.
  std::optional<size_t> position_;
  size_t next_window_ = 0;
  uint64_t unlike_steps_ = 0;
};

}  // namespace klt::agent
