#include "viewer_cli/model/steps.h"

#include <algorithm>
#include <cstdlib>

#include "viewer_cli/model/loops/launch_loops.h"
#include "viewer_cli/model/loops/range_loops.h"
#include "viewer_cli/model/loops/step_times.h"
#include "viewer_cli/model/loops/submissions.h"
#include "viewer_cli/model/processes.h"

namespace klt::viewer {
namespace {

// Beside the main loop, a phase that takes less of its time is set-up.
constexpr double kLeastPhaseShare = 0.05;

bool HaveSameSteps(const Loop& a, const Loop& b) {
  return b.steps.size() > 1 &&
         std::abs(std::ssize(a.steps) - std::ssize(b.steps)) <= 1 + std::ssize(a.steps) / 10;
}

// A range's name is the program's own word for a step, and its bounds are exact.
void PreferRanges(std::vector<RangeLoop>& candidates, std::vector<Loop>& loops) {
  for (RangeLoop& candidate : candidates) {
    if (loops.empty() ? candidate.may_stand_alone : HaveSameSteps(loops.front(), candidate.loop)) {
      loops = {std::move(candidate.loop)};
      return;
    }
  }
}

}  // namespace

std::optional<size_t> Loop::StepAt(int64_t cpu_ns, size_t& guess) const {
  guess = FirstWhereNotNear(guess, steps.size(),
                            [&](size_t i) { return steps[i].cpu.end_ns <= cpu_ns; });
  if (guess == steps.size() || cpu_ns < steps[guess].cpu.start_ns) return std::nullopt;
  return guess;
}

std::optional<size_t> Loop::StepRunningAt(int64_t time_ns) const {
  const size_t index =
      FirstWhereNot(0, steps.size(), [&](size_t i) { return steps[i].time.end_ns <= time_ns; });
  if (index == steps.size() || time_ns < steps[index].time.start_ns) return std::nullopt;
  return index;
}

IntervalSet Loop::Steady(Interval Step::*which) const {
  std::vector<Interval> intervals;
  for (const Step& step : steps) {
    if (step.kind == StepKind::kSteady) AppendMerged(step.*which, intervals);
  }
  return IntervalSet(std::move(intervals));
}

Steps::Steps(const Model& model, bool has_all_times)
    : has_calls_(ProcessesWithCalls(model)), loops_(model.processes.size()) {
  if (!has_all_times) return;
  std::vector<std::vector<RangeLoop>> by_ranges = FindRangeLoops(model);
  std::vector<bool> needs_launches(loops_.size());
  for (size_t process = 0; process < loops_.size(); ++process) {
    std::vector<RangeLoop>& candidates = by_ranges[process];
    needs_launches[process] = candidates.empty() || !candidates.front().is_certain;
    if (!needs_launches[process]) loops_[process] = {std::move(candidates.front().loop)};
  }
  std::vector<std::vector<Loop>> by_launches = FindLaunchLoops(model, needs_launches);
  for (size_t process = 0; process < loops_.size(); ++process) {
    if (!needs_launches[process]) continue;
    loops_[process] = std::move(by_launches[process]);
    PreferRanges(by_ranges[process], loops_[process]);
  }
  TimeSteps(model, loops_);
  for (std::vector<Loop>& loops : loops_) {
    // It has no steady step, or its rounds ran side by side.
    std::erase_if(loops, [](const Loop& loop) { return loop.mean_ns == 0; });
    if (loops.empty()) continue;
    const auto time_of = [](const Loop& loop) { return loop.median_ns * loop.steady_steps; };
    std::erase_if(loops, [&, least_ns = kLeastPhaseShare * time_of(loops.front())](
                             const Loop& loop) { return time_of(loop) < least_ns; });
  }
}

int64_t SubmissionTime(const Model& model, const GpuWork& item) {
  const uint32_t call = model.links().CallOf(item.id);
  if (call != kNoEvent) return model.calls[call].time.start_ns;
  const uint32_t process = model.KeyOf(item).first;
  const Loop* loop = model.steps().Of(process);
  if (loop == nullptr || !model.steps().has_calls_[process]) return item.time.start_ns;
  const std::optional<size_t> step = loop->StepRunningAt(item.time.start_ns);
  return step ? loop->steps[*step].cpu.start_ns : INT64_MIN;
}

SelectedLoop SelectSteps(const Loop& loop, const std::vector<bool>& is_selected) {
  SelectedLoop selected{&loop};
  for (uint32_t i = 0; i < loop.steps.size(); ++i) {
    if (!is_selected[i]) continue;
    selected.steps.push_back(i);
    if (loop.steps[i].is_typical()) selected.steady.push_back(i);
  }
  if (selected.steady.empty()) selected.steady = selected.steps;
  return selected;
}

std::vector<SelectedLoop> SelectedLoops(const Model& model) {
  const Steps& steps = model.steps();
  const bool has_all = model.work.count() == model.work.id_limit() &&
                       model.ranges.count() == model.ranges.id_limit();
  std::vector<std::vector<bool>> has_work(model.processes.size());
  for (uint32_t process = 0; process < has_work.size(); ++process) {
    if (const Loop* loop = steps.Of(process)) has_work[process].resize(loop->steps.size(), has_all);
  }
  if (!has_all) {
    std::vector<size_t> guesses(model.processes.size());
    const auto mark = [&](uint32_t process, int64_t cpu_ns) {
      if (has_work[process].empty()) return;
      const std::optional<size_t> step = steps.Of(process)->StepAt(cpu_ns, guesses[process]);
      if (step) has_work[process][*step] = true;
    };
    for (const GpuWork& item : model.work) {
      mark(model.KeyOf(item).first, SubmissionTime(model, item));
    }
    if (model.work.id_limit() == 0) {
      for (const Range& range : model.ranges) {
        mark(model.threads[range.thread].process, range.time.start_ns);
      }
    }
  }
  std::vector<SelectedLoop> loops;
  for (const uint32_t process : ProcessesInOrder(model)) {
    if (has_work[process].empty()) continue;
    SelectedLoop selected = SelectSteps(*steps.Of(process), has_work[process]);
    if (!selected.steps.empty()) loops.push_back(std::move(selected));
  }
  return loops;
}

std::optional<SelectedLoop> SlowestLoop(const Model& model) {
  std::vector<SelectedLoop> loops = SelectedLoops(model);
  if (loops.empty()) return std::nullopt;
  return std::move(*std::ranges::max_element(loops, {}, [](const SelectedLoop& each) {
    return each.loop->mean_ns * each.loop->steady_steps;
  }));
}

}  // namespace klt::viewer
