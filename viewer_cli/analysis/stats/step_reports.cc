// The steps of each process's loop: summed up, and one by one.
#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <cmath>

#include "viewer_cli/analysis/stats/reports.h"
#include "viewer_cli/analysis/stats/step_figures.h"
#include "viewer_cli/model/processes.h"
#include "viewer_cli/model/statistics.h"
#include "viewer_cli/model/steps.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer {
namespace {

constexpr size_t kOutliersNamed = 5;
constexpr size_t kLoopsWithNotes = 4;

std::vector<bool> StepsWithSelectedWork(const Model& trace, const Loop& loop) {
  std::vector<bool> has_work(loop.steps.size(), trace.work.count() == trace.work.id_limit());
  if (has_work.front()) return has_work;
  size_t guess = 0;
  for (const GpuWork& item : trace.work) {
    if (trace.KeyOf(item).first != loop.process) continue;
    if (const auto step = loop.StepAt(SubmissionTime(trace, item), guess)) has_work[*step] = true;
  }
  return has_work;
}

std::vector<SelectedLoop> WithOtherPhases(const Model& trace) {
  const std::vector<SelectedLoop> main_loops = SelectedLoops(trace);
  std::vector<SelectedLoop> loops;
  auto main = main_loops.begin();
  for (const uint32_t process : ProcessesInOrder(trace)) {
    if (main != main_loops.end() && main->loop->process == process) loops.push_back(*main++);
    for (const Loop& other : trace.steps().AllOf(process)) {
      if (&other == trace.steps().Of(process)) continue;
      SelectedLoop selected = SelectSteps(other, StepsWithSelectedWork(trace, other));
      if (!selected.steps.empty()) loops.push_back(std::move(selected));
    }
  }
  return loops;
}

std::string OutliersNote(const Loop& loop, const StepFigures& figures) {
  std::vector<uint32_t> slowest = figures.outliers;
  std::ranges::stable_sort(slowest, std::greater(),
                           [&](uint32_t i) { return loop.steps[i].duration_ns; });
  std::vector<std::string> parts;
  for (const uint32_t i : std::span(slowest).first(std::min(slowest.size(), kOutliersNamed))) {
    const Step& step = loop.steps[i];
    parts.push_back(
        absl::StrCat(i, " (", DurationText(static_cast<double>(step.duration_ns)),
                     step.operations > 1.1 * figures.operations ? ", with more GPU work)" : ")"));
  }
  return absl::StrCat(slowest.size() == 1              ? "The outlier is step "
                      : slowest.size() == parts.size() ? "The outliers are steps "
                                                       : "The slowest outliers are steps ",
                      absl::StrJoin(parts, ", "), ".");
}

struct LeftOut {
  uint64_t warm_up = 0;
  int64_t warm_up_ns = 0;
  uint64_t cut = 0;
  uint64_t with_samples = 0;
};

LeftOut LeftOutOf(const SelectedLoop& selected) {
  LeftOut left_out;
  if (selected.steady.size() == selected.steps.size()) return left_out;
  for (const uint32_t i : selected.steps) {
    const Step& step = selected.loop->steps[i];
    left_out.cut += step.kind == StepKind::kCut ? 1 : 0;
    left_out.with_samples += step.kind == StepKind::kSteady && step.has_graph_sample ? 1 : 0;
    if (step.kind != StepKind::kWarmUp) continue;
    ++left_out.warm_up;
    left_out.warm_up_ns += step.duration_ns;
  }
  return left_out;
}

std::string LeftOutNote(const LeftOut& left_out) {
  std::vector<std::string> parts;
  if (left_out.warm_up > 0) {
    parts.push_back(CountOf(left_out.warm_up, "step", "steps") + " of warm-up (" +
                    DurationText(static_cast<double>(left_out.warm_up_ns)) + ")");
  }
  if (left_out.cut > 0) {
    parts.push_back(CountOf(left_out.cut, "step that is", "steps that are") + " not whole");
  }
  if (left_out.with_samples > 0) {
    parts.push_back(CountOf(left_out.with_samples, "step", "steps") +
                    " in which graphs were traced by node");
  }
  return "Left out: " + absl::StrJoin(parts, ", and ") + ".";
}

std::vector<std::string> WhyNoSteps(const Model& trace) {
  for (uint32_t process = 0; process < trace.processes.size(); ++process) {
    if (trace.steps().Of(process) != nullptr) return {"No step passes these filters."};
  }
  std::string reason(kNoLoop);
  reason.front() = absl::ascii_toupper(reason.front());
  return {reason};
}

// Others may be helpers, such as the processes in which Inductor compiles.
bool HasSeveralLoops(const Model& trace) {
  size_t count = 0;
  for (uint32_t i = 0; i < trace.processes.size(); ++i)
    count += trace.steps().Of(i) != nullptr ? 1 : 0;
  return count > 1;
}

Column ProcessColumn(const Model& trace) {
  return {HasSeveralLoops(trace) ? "PID" : "", "PID", "pid", Kind::kId};
}

}  // namespace

Table StepSummary(const Model& trace) {
  Table table{.columns = {RankColumn(),
                          ProcessColumn(trace),
                          {"Steps", "Steps", "steps", Kind::kNumber},
                          {"Median", "Med (ns)", "median_ns", Kind::kDuration, 0, 1},
                          {"Avg", "Avg (ns)", "avg_ns", Kind::kDuration, 0, 1},
                          {"Min", "Min (ns)", "min_ns", Kind::kDuration},
                          {"Max", "Max (ns)", "max_ns", Kind::kDuration},
                          {"StdDev", "StdDev (ns)", "stddev_ns", Kind::kDuration, 2, 1},
                          {"GPU busy", "GPU Busy (ns)", "busy_ns", Kind::kDuration, 0, 1},
                          {"Launches", "Operations", "operations", Kind::kNumber, 1},
                          {"", "Total Time (ns)", "total_ns", Kind::kDuration},
                          {"", "Warm-up Steps", "warm_up_steps", Kind::kNumber},
                          {"", "Warm-up Time (ns)", "warm_up_ns", Kind::kDuration},
                          {"", "Cut Steps", "cut_steps", Kind::kNumber},
                          {"", "Outliers", "outliers", Kind::kJson},
                          {"", "Main", "main", Kind::kNumber},
                          {"Loop", "Loop", "loop", Kind::kName}},
              .notes = {"A step lasts until the GPU has finished it. GPU busy is its average. The "
                        "times include the cost of tracing, which `diagnose` takes out."}};
  const std::vector<SelectedLoop> loops = WithOtherPhases(trace);
  for (const SelectedLoop& selected : loops) {
    const Loop& loop = *selected.loop;
    const Process& process = trace.processes[loop.process];
    const StepFigures figures = FiguresOfSteps(selected);
    const Summary& time = figures.time;
    const LeftOut left_out = LeftOutOf(selected);
    const bool has_work = figures.busy_ns > 0;
    table.rows.push_back(
        {RankOf(process), Count(process.info.pid), Count(selected.steady.size()), time.median,
         time.mean, time.min, time.max, selected.steady.size() > 1 ? Cell(time.deviation) : Cell(),
         has_work ? Cell(figures.busy_ns) : Cell(), has_work ? Cell(figures.operations) : Cell(),
         time.total, Count(left_out.warm_up), left_out.warm_up_ns, Count(left_out.cut),
         absl::StrCat("[", absl::StrJoin(figures.outliers, ", "), "]"),
         Count(IsMain(trace, loop) ? 1 : 0), LoopLabel(trace, loop)});
    if (!IsMain(trace, loop) || table.rows.size() > kLoopsWithNotes) continue;
    std::vector<std::string> sentences;
    if (left_out.warm_up + left_out.cut + left_out.with_samples > 0)
      sentences.push_back(LeftOutNote(left_out));
    if (!figures.outliers.empty()) sentences.push_back(OutliersNote(loop, figures));
    if (sentences.empty()) continue;
    table.notes.push_back((HasSeveralLoops(trace) ? "In " + ProcessLabel(process) + ": " : "") +
                          absl::StrJoin(sentences, " "));
  }
  if (loops.empty()) table.notes = WhyNoSteps(trace);
  return table;
}

Table StepTrace(const Model& trace) {
  Table table{.columns = {RankColumn(),
                          ProcessColumn(trace),
                          {"Step", "Step", "step", Kind::kId},
                          {"Start", "Start (ns)", "start_ns", Kind::kTime},
                          {"Duration", "Duration (ns)", "duration_ns", Kind::kDuration},
                          {"CPU", "CPU Time (ns)", "cpu_ns", Kind::kDuration},
                          {"GPU busy", "GPU Busy (ns)", "busy_ns", Kind::kDuration},
                          {"Launches", "Operations", "operations", Kind::kNumber},
                          {"Kind", "Kind", "kind"}},
              .notes = {"CPU is how long the step took to submit, with its waits."}};
  std::vector<SelectedLoop> loops = SelectedLoops(trace);
  if (loops.empty()) {
    table.notes = WhyNoSteps(trace);
    return table;
  }
  table.stream = [&trace, loops = std::move(loops)](const RowVisitor& visit) {
    for (const SelectedLoop& selected : loops) {
      const Process& process = trace.processes[selected.loop->process];
      const std::vector<uint32_t> outliers = FiguresOfSteps(selected).outliers;
      for (const uint32_t i : selected.steps) {
        const Step& step = selected.loop->steps[i];
        const char* kind = step.kind == StepKind::kWarmUp            ? "warm-up"
                           : step.kind == StepKind::kCut             ? "cut"
                           : step.has_graph_sample                   ? "traced by node"
                           : std::ranges::binary_search(outliers, i) ? "outlier"
                                                                     : "steady";
        visit({RankOf(process), Count(process.info.pid), Count(i), step.time.start_ns,
               step.duration_ns, step.cpu_ns, step.busy_ns, Count(step.operations), kind});
      }
    }
  };
  return table;
}

std::optional<std::string> StepSentence(const Model& trace) {
  const std::optional<SelectedLoop> slowest = SlowestLoop(trace);
  if (!slowest) return std::nullopt;
  const StepFigures figures = FiguresOfSteps(*slowest);
  const Summary& time = figures.time;
  const bool is_skewed = std::abs(time.mean - time.median) > 0.1 * time.median;
  return absl::StrFormat(
      "As traced, a step takes %s (the median of %d%s), and the GPU is busy %.0f%% of the time.",
      DurationText(time.median), slowest->steady.size(),
      is_skewed ? "; the average is " + DurationText(time.mean) : "",
      100 * figures.busy_ns / std::max(time.mean, 1.0));
}

}  // namespace klt::viewer
