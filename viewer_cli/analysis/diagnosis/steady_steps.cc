#include "viewer_cli/analysis/diagnosis/steady_steps.h"

#include <cmath>

#include "viewer_cli/analysis/diagnosis/phases.h"

namespace klt::viewer::diagnosis {
namespace {

// A loop with less of the program's work than this is not what the program is about.
constexpr double kLeastShareOfWork = 0.1;
// How far a mean over the whole working time may lie from a steady step, and still stand for one.
constexpr double kStepTolerance = 0.02;
// With so many steps, it matters little which parts of the first and the last a filter has cut off.
constexpr double kFewestStepsWithCuts = 5;

// What repeats in a few launches may be a step, but may as well be a layer, or a row of a matrix.
bool LooksLikeSteps(const Loop& loop) {
  constexpr double kShortestStepNs = 1e6;
  constexpr uint32_t kFewestOperations = 3;
  const Step& middle = loop.steps[loop.steps.size() / 2];
  return !loop.range.empty() || loop.python_stack != 0 ||
         (loop.median_ns >= kShortestStepNs && middle.operations >= kFewestOperations);
}

bool HasMuchOfTheWork(const IntervalSet& steady, const Lane& lane) {
  if (2 * steady.length() > lane.wall.length()) return true;
  double all_ns = 0;
  double inside_ns = 0;
  double all = 0;
  double inside = 0;
  size_t wall_guess = 0;
  size_t steady_guess = 0;
  for (const Item& item : lane.items) {
    const int64_t wall_ns = lane.wall.LengthIn(item.time, wall_guess);
    const int64_t steady_ns = steady.LengthIn(item.time, steady_guess);
    all_ns += static_cast<double>(wall_ns);
    inside_ns += static_cast<double>(steady_ns);
    all += wall_ns > 0 ? 1 : 0;
    inside += steady_ns > 0 ? 1 : 0;
  }
  return inside > 0 &&
         (inside_ns >= kLeastShareOfWork * all_ns || inside >= kLeastShareOfWork * all);
}

struct StepCount {
  double steps = 0;
  int64_t wall_ns = 0;

  void Add(double fraction, int64_t step_ns) {
    steps += fraction;
    wall_ns += step_ns;
  }
};

// The working time may hold work outside the loop and slow first steps. It also lacks the idle time
// before the first kernel and after the last, which is a large part of a short loop.
bool IsMadeOfSteps(const Breakdown& breakdown, const StepCount& all, const StepCount& steady) {
  if (steady.steps == 0) return false;
  const double expected_ns = all.steps / steady.steps * steady.wall_ns;
  const double traced_ns = 1.0 * breakdown.working_ns() + breakdown[Part::kProfiler];
  return all.wall_ns >= (1 - kStepTolerance) * breakdown.working_ns() &&
         std::abs(traced_ns - expected_ns) <= kStepTolerance * expected_ns;
}

}  // namespace

const Loop* LoopOf(const Steps& steps, const Lane& lane) {
  const Loop* best = nullptr;
  int64_t best_ns = 0;
  for (const Loop& loop : steps.AllOf(lane.process)) {
    const IntervalSet steady = loop.Steady(&Step::cpu);
    const int64_t steady_ns = Intersection(lane.host_wall, steady).length();
    if (steady_ns <= best_ns || !LooksLikeSteps(loop)) continue;
    if (best == nullptr && 2 * steady_ns > steady.length()) return &loop;
    best = &loop;
    best_ns = steady_ns;
  }
  return best;
}

void NarrowToSteps(const Trace& trace, const Loop& loop, const HostCalls& calls, Lane& lane) {
  // The launches of a short recording from the middle of a run may repeat only with its layers.
  const bool is_imported = trace.processes[lane.process].info.producer.ends_with("imported");
  const bool is_sure = !loop.range.empty() || (trace.python_frames.size() > 1 && !is_imported) ||
                       ShowsFirstUse(trace, calls, lane);
  if (!lane.framework.is_known() || !is_sure) return;
  IntervalSet steady = Intersection(lane.wall, loop.Steady(&Step::time));
  if (!HasMuchOfTheWork(steady, lane)) return;
  const IntervalSet outside = Difference(lane.wall, steady);
  const IntervalSet backlog = Intersection(outside, lane.unrecorded);
  const IntervalSet rest =
      Difference(Difference(outside, backlog), IntervalSet(calls.StartupsOf(lane.process)));
  Breakdown& breakdown = lane.breakdown;
  breakdown[Part::kUnrecorded] = backlog.length();
  breakdown[Part::kStartup] = outside.length() - backlog.length() - rest.length();
  breakdown[Part::kSetup] = rest.LengthBefore(loop.steps.front().time.start_ns);
  breakdown[Part::kWindDown] = rest.length() - rest.LengthBefore(steady.intervals().back().end_ns);
  breakdown[Part::kWarmUp] = rest.length() - breakdown[Part::kSetup] - breakdown[Part::kWindDown];
  lane.wall = std::move(steady);
  lane.host_wall = Intersection(lane.host_wall, loop.Steady(&Step::cpu));
  lane.is_only_steps = true;
}

double CountSteps(const Focus& focus, const Loop& loop, const Lane& lane) {
  StepCount all;
  StepCount steady;
  bool has_cuts = false;
  size_t range_guess = 0;
  size_t wall_guess = 0;
  for (const Step& step : loop.steps) {
    if (focus.range && focus.range->times[lane.process].LengthIn(step.cpu, range_guess) == 0)
      continue;
    const int64_t spanned_ns = lane.span.LengthIn(step.time);
    if (spanned_ns == 0 || (lane.is_only_steps && step.kind != StepKind::kSteady)) continue;
    has_cuts = has_cuts || spanned_ns < step.time.duration_ns();
    const double fraction = 1.0 * spanned_ns / step.time.duration_ns();
    const int64_t step_ns = lane.wall.LengthIn(step.time, wall_guess);
    all.Add(fraction, step_ns);
    if (step.kind == StepKind::kSteady) steady.Add(fraction, step_ns);
  }
  // A fraction of a step may hold all of a range, or none of it.
  if (has_cuts && (focus.range || all.steps < kFewestStepsWithCuts)) return 0;
  const bool is_whole =
      lane.is_only_steps || ((!lane.framework.is_known() || !loop.range.empty()) &&
                             IsMadeOfSteps(lane.breakdown, all, steady));
  return is_whole ? all.steps : 0;
}

}  // namespace klt::viewer::diagnosis
