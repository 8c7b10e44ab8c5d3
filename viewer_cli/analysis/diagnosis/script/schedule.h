// A lane as two queues that wait for each other: the CPU's calls in order, and the GPU's work in
// the same order. It predicts the time of the program after a change, such as a wait that is gone
// or a kernel that is faster, and so also shows when one mistake hides another.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "viewer_cli/analysis/diagnosis/lane.h"

namespace klt::viewer::diagnosis {

// A call, with the CPU's time that led up to it.
struct Op {
  Interval lead{};  // Since the call before.
  uint32_t call = 0;
  uint32_t thread = 0;
  uint32_t stack = 0;  // Python's.
  Role role = Role::kOther;
  uint32_t first_job = 0;
  uint32_t end_job = 0;
  // None of these has the cost of tracing.
  int64_t lead_ns = 0;
  int64_t call_ns = 0;     // Without its wait for the GPU.
  int64_t latency_ns = 0;  // Until an idle GPU starts its work.
  int64_t gpu_ns = 0;
  uint32_t waits_for = kNoEvent;  // The op whose work must have ended before it returns.
  int64_t return_ns = 0;          // How long it then takes to return.

  bool has_jobs() const { return end_job > first_job; }
  bool waits() const { return waits_for != kNoEvent; }
};

// A piece of GPU work.
struct Job {
  Item item{};
  uint32_t op = 0;
  uint32_t stack = 0;
  int64_t gpu_ns =
      0;  // What it adds to the GPU's time: with the gap before it, and without overlap.
};

struct Change {
  struct Edit {
    uint32_t op = 0;
    int64_t cpu_ns = 0;  // Saved.
    int64_t gpu_ns = 0;
    bool drops_wait = false;
    int64_t pinning_ns = 0;  // That the loop spends instead, until its data loader has workers.
  };

  std::vector<Edit> edits{};
  bool speeds_up_workers = false;
};

// Whether CUDA_LAUNCH_BLOCKING made each launch wait for its kernel.
bool BlocksLaunches(const Process& process);

class Schedule {
 public:
  // Of a long run it takes only the end, with about `most_jobs` pieces of work.
  Schedule(const Model& model, const HostCalls& calls, const Lane& lane, size_t most_jobs);

  const std::vector<Op>& ops() const { return ops_; }
  const std::vector<Job>& jobs() const { return jobs_; }  // By op.
  const IntervalSet& time() const { return time_; }       // On the CPU.

  // A smaller saving may be an error in the estimated cost of tracing graphs, which can be half of
  // a step and also slows the code after each launch.
  int64_t doubt_ns() const { return graph_tracing_ns_ / 5; }

  // For a wait that is no CUDA call. If the GPU was busy for most of this part of the op's lead,
  // the op before it waits from now on, and the lead is that much shorter.
  bool AddWaitInLead(uint32_t op, Interval time);
  // The least time in which other processes can deliver the input.
  void SetWorkersTime(int64_t ns) { workers_ns_ = ns; }

  // The time that all ops would take, as a part of a longer run.
  int64_t Predict(std::span<const Change* const> changes) const;

 private:
  void FindOps(const Model& model, const HostCalls& calls, const Lane& lane, std::vector<Job> jobs);
  void TimeOps(const Model& model, const Lane& lane);
  uint32_t LastOpDoneBy(int64_t time_ns, uint32_t before) const;

  IntervalSet time_;
  std::vector<Op> ops_;
  std::vector<Job> jobs_;
  std::vector<int64_t> done_ns_;  // By op: when all work up to its own had ended.
  size_t queue_jobs_ = 1024;      // With so much work waiting, a launch blocks.
  int64_t workers_ns_ = 0;
  int64_t graph_tracing_ns_ = 0;
};

}  // namespace klt::viewer::diagnosis
