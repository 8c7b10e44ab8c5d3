#include "viewer_cli/report/steps_data.h"

#include <algorithm>
#include <span>

#include "viewer_cli/analysis/stats/step_figures.h"
#include "viewer_cli/model/processes.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/report/moment_data.h"

namespace klt::viewer::report {
namespace {

constexpr size_t kMostStepBars = 400;

// Of many, the longest of each stretch, so that no outlier's place is lost; and the typical one.
std::vector<uint32_t> StepsToDraw(const SelectedLoop& selected, uint32_t typical) {
  const size_t stride = (selected.steps.size() + kMostStepBars - 1) / kMostStepBars;
  std::vector<uint32_t> drawn = {typical};
  for (std::span rest(selected.steps); !rest.empty();) {
    const auto some = rest.first(std::min(stride, rest.size()));
    rest = rest.subspan(some.size());
    const uint32_t longest =
        std::ranges::max(some, {}, [&](uint32_t i) { return selected.loop->steps[i].duration_ns; });
    if (longest != typical) drawn.push_back(longest);
  }
  std::ranges::sort(drawn);
  return drawn;
}

}  // namespace

std::optional<SelectedLoop> ShownLoop(const Subject& subject) {
  std::optional<SelectedLoop> slowest = SlowestLoop(subject.trace);
  const bool has_steps = slowest && (subject.diagnosis.steps > 0 || !slowest->loop->range.empty() ||
                                     slowest->loop->python_stack != 0);
  return has_steps ? slowest : std::nullopt;
}

Json StepsData(const Model& trace, const SelectedLoop& selected) {
  const StepFigures figures = FiguresOfSteps(selected);
  const Loop& loop = *selected.loop;
  const auto step_data = [&](uint32_t number) {
    const Step& step = loop.steps[number];
    const char* kind = step.kind == StepKind::kWarmUp                         ? "warm-up"
                       : step.kind == StepKind::kCut                          ? "cut"
                       : std::ranges::binary_search(figures.outliers, number) ? "outlier"
                                                                              : "steady";
    return Json::Object({{"number", number},
                         {"start", step.time.start_ns},
                         {"end", step.time.end_ns},
                         {"ns", step.duration_ns},
                         {"busyNs", step.busy_ns},
                         {"kind", kind}});
  };
  return Json::Object(
      {{"loop", LoopLabel(trace, loop)},
       {"process", ProcessNumber(trace, loop.process)},
       {"owner",
        SelectedLoops(trace).size() > 1 ? ProcessLabel(trace.processes[loop.process]) : ""},
       {"count", selected.steps.size()},
       {"steady", selected.steady.size()},
       {"medianNs", figures.time.median},
       {"median", DurationText(figures.time.median)},
       {"typical", figures.typical},
       {"list", Json::Each(StepsToDraw(selected, figures.typical), step_data)}});
}

}  // namespace klt::viewer::report
