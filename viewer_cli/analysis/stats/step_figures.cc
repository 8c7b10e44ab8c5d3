#include "viewer_cli/analysis/stats/step_figures.h"

#include <algorithm>
#include <cmath>

#include "viewer_cli/model/python_lines.h"

namespace klt::viewer {

// An outlier takes a quarter longer than the median, and lies far outside the scatter of the rest.
StepFigures FiguresOfSteps(const SelectedLoop& selected) {
  constexpr double kLeastExcess = 0.25;
  constexpr double kLeastDeviations = 5;
  const std::vector<Step>& steps = selected.loop->steps;
  StepFigures figures;
  Values durations;
  std::vector<double> operations;
  for (const uint32_t i : selected.steady) {
    durations.push_back(steps[i].duration_ns);
    operations.push_back(steps[i].operations);
    figures.busy_ns += static_cast<double>(steps[i].busy_ns);
  }
  figures.time = *Summarize(durations);
  // On several streams, a step's work may begin in the time of the step before.
  figures.busy_ns =
      std::min(figures.busy_ns / static_cast<double>(durations.size()), figures.time.mean);
  figures.operations = *Median(operations);
  const double median = figures.time.median;
  std::vector<double> deviations;
  for (const int64_t ns : durations)
    deviations.push_back(std::abs(static_cast<double>(ns) - median));
  figures.typical = selected.steady[std::ranges::min_element(deviations) - deviations.begin()];
  const double limit_ns =
      median + std::max(kLeastExcess * median, kLeastDeviations * *Median(deviations));
  for (const uint32_t i : selected.steady) {
    if (static_cast<double>(steps[i].duration_ns) > limit_ns) figures.outliers.push_back(i);
  }
  return figures;
}

bool IsMain(const Model& trace, const Loop& loop) {
  return &loop == trace.steps().Of(loop.process);
}

std::string LoopLabel(const Model& trace, const Loop& loop) {
  const uint32_t line = trace.python().SiteOf(loop.python_stack).line();
  std::string name = !loop.range.empty() ? "range " + loop.range
                     : line != 0         ? "from " + PythonPlace(trace, line)
                                         : "repeated launches";
  if (IsMain(trace, loop)) return name;
  const bool is_earlier =
      loop.steps.front().cpu.start_ns < trace.steps().Of(loop.process)->steps.front().cpu.start_ns;
  return (is_earlier ? "earlier: " : "later: ") + name;
}

}  // namespace klt::viewer
