#include "viewer_cli/analysis/diagnosis/script/other_loops.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include "viewer_cli/analysis/diagnosis/findings.h"
#include "viewer_cli/analysis/diagnosis/script/script_findings.h"
#include "viewer_cli/model/profiler_time.h"
#include "viewer_cli/model/python_lines.h"
#include "viewer_cli/model/steps.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::diagnosis {
namespace {

// Of the main loop's time.
constexpr double kLeastShareOfLoop = 0.2;
constexpr double kLeastShareOfSaving = 0.05;
// Fewer may be a warm-up of the script's own, as before it captures a graph.
constexpr uint32_t kFewestSteps = 5;

bool IsListed(const Finding& finding, const Diagnosis& diagnosis) {
  return std::ranges::any_of(diagnosis.findings, [&](const Finding& other) {
    return other.rule == finding.rule && other.source.has_value() == finding.source.has_value() &&
           (!other.source || (other.source->file == finding.source->file &&
                              other.source->line == finding.source->line));
  });
}

// Such a loop is the layers of the run that warms a model up for its capture.
bool IsCapturedInGraph(const Model& model, const Lane& lane, const Loop& loop) {
  constexpr size_t kMostNodes = 10'000;
  const auto line_of = [&](uint32_t stack) {
    const PythonFrame& frame = model.python_frames[model.python().SiteOf(stack).line()];
    return std::pair(frame.file, frame.line);
  };
  if (loop.python_stack == 0) return false;
  size_t nodes = 0;
  for (size_t id = 0; id < lane.items.count() && nodes < kMostNodes; ++id) {
    const Item item = lane.items[id];
    if (!item.is_of_graph || !item.is_kernel()) continue;
    ++nodes;
    if (line_of(PythonStackOf(model, model.work[item.work])) == line_of(loop.python_stack)) {
      return true;
    }
  }
  return false;
}

void AddMistakes(const Model& model, const HostCalls& calls, const Loop& loop, Lane lane,
                 Diagnosis& diagnosis) {
  const Breakdown& whole = diagnosis.breakdown;
  lane.host_wall = Difference(loop.Steady(&Step::cpu), ProfilerTime(model).PausesOf(lane.process));
  lane.steps = loop.steady_steps;
  Diagnosis own;
  own.breakdown[Part::kKernels] = static_cast<int64_t>(loop.mean_ns * loop.steady_steps);
  DiagnoseScript(model, calls, {&lane, 1},
                 static_cast<int64_t>(kLeastShareOfSaving * whole.working_ns()), own);
  for (Finding& finding : own.findings) {
    if (!finding.hidden_by.empty() && finding.saved_alone_ns < finding.saved_ns / 2) continue;
    if (IsListed(finding, diagnosis)) continue;
    if (!std::exchange(finding.hidden_by, {}).empty()) finding.saved_ns = finding.saved_alone_ns;
    finding.estimated_speedup = Speedup(whole.wall_ns(), finding.saved_ns).value_or(1);
    finding.program_speedup = finding.estimated_speedup;
    finding.working_speedup.reset();
    finding.evidence =
        absl::StrCat("In another loop, of ", CountOf(loop.steps.size(), "step", "steps"), ": ",
                     finding.evidence);
    diagnosis.findings.push_back(std::move(finding));
  }
}

}  // namespace

void DiagnoseOtherLoops(const Model& model, const HostCalls& calls, const Lane& lane,
                        Diagnosis& diagnosis) {
  if (!lane.is_only_steps) return;
  for (const Loop& loop : model.steps().AllOf(lane.process)) {
    if (loop.median_ns * loop.steady_steps < kLeastShareOfLoop * lane.breakdown.working_ns() ||
        loop.steady_steps < kFewestSteps ||
        Intersection(lane.host_wall, loop.Steady(&Step::cpu)).length() > 0 ||
        IsCapturedInGraph(model, lane, loop)) {
      continue;
    }
    AddNote(
        absl::StrFormat("The program has another loop, with %s of %s. For its own breakdown, "
                        "pass --time %.0fms:%.0fms.",
                        CountOf(loop.steps.size(), "step", "steps"), DurationText(loop.median_ns),
                        loop.steps.front().cpu.start_ns / 1e6, loop.steps.back().time.end_ns / 1e6),
        diagnosis);
    AddMistakes(model, calls, loop, lane, diagnosis);
  }
}

}  // namespace klt::viewer::diagnosis
