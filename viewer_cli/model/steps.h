// The loop of each process, and its steps. This is of all that was loaded, whatever is selected.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "viewer_cli/model/intervals.h"
#include "viewer_cli/model/model.h"

namespace klt::viewer {

enum class StepKind : uint8_t {
  kSteady,  // Also one that is slow in the middle of the run.
  kWarmUp,  // One of the first, which load, compile and tune.
  kCut,     // Only a part of it was recorded.
};

// A step starts where the one before it ends, so the wait for its input is a part of it.
struct Step {
  // When its work was submitted. A call belongs to the step in which it starts.
  Interval cpu{};
  // The CPU may run many steps ahead, so this ends once the GPU too has finished the step.
  Interval time{};
  int64_t duration_ns = 0;  // Of `time`, without replays for counters.
  int64_t cpu_ns = 0;       // Of `cpu`, likewise.
  int64_t busy_ns = 0;      // In which a GPU ran its work.
  uint32_t operations = 0;  // Its kernels, copies and memsets.
  StepKind kind = StepKind::kSteady;
  // It has a graph's launch that was traced by node, which most steps lack. That makes it slower,
  // so the figures of the steady steps leave it out.
  bool has_graph_sample = false;

  bool is_typical() const { return kind == StepKind::kSteady && !has_graph_sample; }
};

struct Loop {
  uint32_t process = 0;
  std::string
      range{};  // The name of the range that is a step; empty if the launches gave the loop.
  uint32_t python_stack = 0;  // In that case, the first that a step has.
  // Whether the process has other loops, however short, before and after its main one.
  bool follows_loop = false;
  bool precedes_loop = false;
  std::vector<Step> steps{};  // In order. A step's number is its index.
  // Of the steady steps, of which there is at least one.
  uint32_t steady_steps = 0;
  double median_ns = 0;
  double mean_ns = 0;

  // The step in which something happened on the CPU. Whoever asks in order of time saves the search
  // by keeping `guess`.
  std::optional<size_t> StepAt(int64_t cpu_ns, size_t& guess) const;
  std::optional<size_t> StepAt(int64_t cpu_ns) const {
    size_t guess = 0;
    return StepAt(cpu_ns, guess);
  }
  // The step whose `time` holds the moment.
  std::optional<size_t> StepRunningAt(int64_t time_ns) const;
  // The union of the steady steps' &Step::cpu or &Step::time.
  IntervalSet Steady(Interval Step::*which) const;
};

class Steps {
 public:
  // A trace that was loaded only for a span of time has none. They would have other bounds and
  // numbers than in the whole trace.
  Steps(const Model& model, bool has_all_times);

  // The loop in which the process spends most of its time, or null.
  const Loop* Of(uint32_t process) const {
    return loops_[process].empty() ? nullptr : &loops_[process].front();
  }
  // That one first, then the loops of the phases before and after it.
  std::span<const Loop> AllOf(uint32_t process) const { return loops_[process]; }

 private:
  friend int64_t SubmissionTime(const Model& model, const GpuWork& item);

  // By process.
  std::vector<bool> has_calls_;
  std::vector<std::vector<Loop>> loops_;
};

// What Loop::StepAt takes for the work: when its call started, or else a moment of the step in
// which it ran.
int64_t SubmissionTime(const Model& model, const GpuWork& item);

// A loop with those of its steps that have selected work.
struct SelectedLoop {
  const Loop* loop = nullptr;
  std::vector<uint32_t> steps{};
  std::vector<uint32_t> steady{};  // If only other steps are selected, those.
};

SelectedLoop SelectSteps(const Loop& loop, const std::vector<bool>& is_selected);

// The main loops of the processes that have selected steps, in the order of their ranks.
std::vector<SelectedLoop> SelectedLoops(const Model& model);

// Of those, the one that takes longest, which is the one that a job waits for.
std::optional<SelectedLoop> SlowestLoop(const Model& model);

// What to tell someone who asks for the steps of a trace that has none.
inline constexpr std::string_view kNoLoop =
    "no loop was found: no range marks the steps, and the launches do not repeat evenly (or do so "
    "over a million times). An NVTX range named \"step\" marks them.";

}  // namespace klt::viewer
