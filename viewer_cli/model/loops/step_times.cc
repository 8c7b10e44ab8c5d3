#include "viewer_cli/model/loops/step_times.h"

#include <algorithm>

#include "viewer_cli/model/graph_samples.h"
#include "viewer_cli/model/loops/submissions.h"
#include "viewer_cli/model/processes.h"
#include "viewer_cli/model/statistics.h"

namespace klt::viewer {
namespace {

// Work that starts later than this after its launch has waited for earlier work.
constexpr int64_t kLongestLaunchDelayNs = 1'000'000;
// An early step that takes this many times as long as the later ones is warm-up.
constexpr double kWarmUpRatio = 1.5;
constexpr size_t kMostWarmUpSteps = 8;

// While the work is added, a step's `time` is from the start of its first work to the end of its
// last, and is empty if it has none.
struct Progress {
  Loop* loop = nullptr;
  size_t guess = 0;
  int64_t busy_until_ns = INT64_MIN;
  std::vector<int64_t> queue_ends_ns{};  // By step: when the work that was ahead of it had run.
};

void AddWork(const GpuWork& item, Interval call, bool is_sample, Progress& progress) {
  const std::optional<size_t> index = progress.loop->StepAt(call.start_ns, progress.guess);
  if (!index) return;
  Step& step = progress.loop->steps[*index];
  ++step.operations;
  step.has_graph_sample = step.has_graph_sample || is_sample;
  if (item.timing == Timing::kUntimed) return;
  if (step.time == Interval{}) {
    step.time = item.time;
    const bool has_queued = item.time.start_ns - call.end_ns > kLongestLaunchDelayNs;
    progress.queue_ends_ns[*index] = has_queued ? item.time.start_ns : INT64_MIN;
  }
  step.time.end_ns = std::max(step.time.end_ns, item.time.end_ns);
  const int64_t new_from_ns = std::max(progress.busy_until_ns, item.time.start_ns);
  step.busy_ns += std::max<int64_t>(item.time.end_ns - new_from_ns, 0);
  progress.busy_until_ns = std::max(progress.busy_until_ns, item.time.end_ns);
}

// The launches of those times are not in the trace.
IntervalSet CounterPassesOf(const Trace& trace, size_t process) {
  std::vector<Interval> passes;
  for (const Span& span : trace.spans) {
    if (span.kind == SpanKind::kCounterPasses && trace.threads[span.thread].process == process) {
      passes.push_back(span.time);
    }
  }
  return IntervalSet(std::move(passes));
}

void ChainSteps(const Progress& progress, const Process& process, const ProgramClock& clock,
                const IntervalSet& passes) {
  Loop& loop = *progress.loop;
  for (size_t i = 0; i < loop.steps.size(); ++i) {
    Step& step = loop.steps[i];
    const bool follows = i > 0 && loop.steps[i - 1].cpu.end_ns == step.cpu.start_ns;
    const int64_t start_ns = follows ? loop.steps[i - 1].time.end_ns
                                     : std::max(step.cpu.start_ns, progress.queue_ends_ns[i]);
    step.time = {start_ns, std::max({start_ns, step.cpu.end_ns, step.time.end_ns})};
    step.duration_ns = clock.Length(loop.process, step.time);
    step.cpu_ns = clock.Length(loop.process, step.cpu);
    if (!UnrecordedParts(process, step.cpu).empty() || passes.LengthIn(step.cpu) > 0) {
      step.kind = StepKind::kCut;
    }
  }
}

std::vector<double> SteadyDurations(std::span<const Step> steps) {
  std::vector<double> durations;
  for (const Step& step : steps) {
    if (step.kind == StepKind::kSteady) durations.push_back(static_cast<double>(step.duration_ns));
  }
  return durations;
}

// The slow steps at the start are warm-up. So are those up to an early step that is slower than any
// later one, since a program may compile or capture again in its second or third step.
void MarkWarmUp(std::vector<Step>& steps) {
  const std::span<const Step> all = steps;
  const std::optional<double> typical_ns = Median(SteadyDurations(all.subspan(all.size() / 2)));
  if (!typical_ns) return;
  const auto exceeds = [&](size_t i, double ns) {
    return static_cast<double>(steps[i].duration_ns) > kWarmUpRatio * ns;
  };
  const auto count_slower = [&](double ns) {
    size_t slower = 0;
    while (slower + 1 < steps.size() &&
           (steps[slower].kind != StepKind::kSteady || exceeds(slower, ns))) {
      ++slower;
    }
    return slower;
  };
  size_t count = count_slower(*typical_ns);
  if (count > kMostWarmUpSteps) {
    // They are a slow phase, such as a first epoch that reads from disk, with its own warm-up.
    const double phase_ns = Median(SteadyDurations(all.first(count))).value_or(0);
    count = std::min(count_slower(phase_ns), kMostWarmUpSteps);
  }
  constexpr size_t kEarlySteps = 4;
  const size_t early = std::min(count + kEarlySteps, steps.size() / 2);
  const std::vector<double> later = SteadyDurations(all.subspan(early));
  const double slowest_later_ns = *std::ranges::max_element(later);
  // A loop that starts at full speed was warm before it was recorded.
  for (size_t i = count; count > 0 && i < std::min(early, kEarlySteps); ++i) {
    if (exceeds(i, slowest_later_ns)) count = i + 1;
  }
  for (Step& step : std::span(steps).first(count)) {
    if (step.kind == StepKind::kSteady) step.kind = StepKind::kWarmUp;
  }
}

void Summarize(Loop& loop) {
  // A step that launches its graphs many times has samples as a rule.
  const bool are_samples_rare = 2 * std::ranges::count_if(loop.steps, &Step::is_typical) >
                                std::ranges::count(loop.steps, StepKind::kSteady, &Step::kind);
  std::vector<double> durations;
  for (Step& step : loop.steps) {
    step.has_graph_sample = step.has_graph_sample && are_samples_rare;
    if (step.is_typical()) durations.push_back(static_cast<double>(step.duration_ns));
  }
  loop.steady_steps = static_cast<uint32_t>(durations.size());
  loop.median_ns = Median(durations).value_or(0);
  for (const double ns : durations) loop.mean_ns += ns / loop.steady_steps;
}

// Another tool may have lost calls. Such work counts for the step in whose time it ran.
void AddWorkWithoutCall(const Model& model, const std::vector<bool>& has_calls,
                        std::vector<std::vector<Loop>>& loops) {
  for (const GpuWork& item : model.work.WithAllSelected()) {
    const uint32_t process = model.streams[item.stream].process;
    if (!has_calls[process] || model.links().CallOf(item.id) != kNoEvent) continue;
    for (Loop& loop : loops[process]) {
      const std::optional<size_t> index = loop.StepRunningAt(item.time.start_ns);
      if (!index || item.timing == Timing::kUntimed) continue;
      Step& step = loop.steps[*index];
      ++step.operations;
      step.busy_ns = std::min(step.busy_ns + item.time.duration_ns(), step.duration_ns);
    }
  }
}

}  // namespace

void TimeSteps(const Model& model, std::vector<std::vector<Loop>>& loops) {
  if (std::ranges::all_of(loops, [](const auto& own) { return own.empty(); })) return;
  std::vector<std::vector<Progress>> by_process(loops.size());
  for (size_t process = 0; process < loops.size(); ++process) {
    for (Loop& loop : loops[process]) {
      by_process[process].push_back(
          {.loop = &loop, .queue_ends_ns = std::vector<int64_t>(loop.steps.size(), INT64_MIN)});
    }
  }
  const CallLinks& links = model.links();
  const std::vector<bool> has_calls = ProcessesWithCalls(model);
  const GraphSet sampled = FindSampledGraphs(model);
  bool has_work_without_call = false;
  for (const GpuWork& item : model.work.WithAllSelected()) {
    const uint32_t process = model.streams[item.stream].process;
    const uint32_t call = links.CallOf(item.id);
    if (call == kNoEvent && has_calls[process]) {
      has_work_without_call = true;
      continue;
    }
    const Interval submitted = call == kNoEvent ? item.time : model.calls[call].time;
    const bool is_sample =
        !sampled.empty() && item.graph_node != 0 && sampled.contains(GraphOf(model, item));
    for (Progress& progress : by_process[process]) AddWork(item, submitted, is_sample, progress);
  }
  const ProgramClock clock(model);
  for (size_t process = 0; process < loops.size(); ++process) {
    const IntervalSet passes = CounterPassesOf(model, process);
    for (const Progress& progress : by_process[process]) {
      std::vector<Step>& steps = progress.loop->steps;
      // PyTorch's profiler opens one more step than the program takes.
      if (steps.size() > 1 && steps.back().operations == 0 && steps.front().operations > 0) {
        steps.pop_back();
      }
      ChainSteps(progress, model.processes[process], clock, passes);
      MarkWarmUp(steps);
      Summarize(*progress.loop);
    }
  }
  if (has_work_without_call) AddWorkWithoutCall(model, has_calls, loops);
}

}  // namespace klt::viewer
