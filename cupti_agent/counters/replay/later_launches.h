#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <tuple>

#include "cupti_agent/counters/counter_output.h"
#include "cupti_agent/counters/profilers/instruction_table.h"
#include "cupti_agent/counters/replay/replay_gpu.h"
#include "cupti_agent/counters/selection/launch.h"
#include "cupti_agent/tracing/activity_tracer.h"

namespace klt::agent {

// Where a launch cannot run again, later launches of the same kernel stand in for it: one for the
// stall samples, one for the counts by instruction, and one for each counter pass.
// Only Wants may be called while the gate is open.
//
// All later GPU work queues behind a kernel that is counted singly, and CUPTI offers no way out of
// that. So a stand-in whose code could wait is counted as a group of one launch, which lets other
// work pass. Only --replay-mode launches takes the user's word that none must.
class LaterLaunches {
 public:
  LaterLaunches(const CudaAccess& cuda, const CounterOptions& options, CubinStore* cubins,
                CounterOutput& output);

  // For a launch that has ended by itself. `counters` lacks only the values. `why` it was not
  // replayed is empty if the user has asked for that.
  void Add(const ChosenLaunch& chosen, int64_t duration_ns, CountersEvent counters,
           const std::string& why, bool may_wait);
  bool Wants(const ChosenLaunch& chosen);
  bool empty();

  // These surround a launch that is wanted. If Begin returns true, Note follows once the launch has
  // been made, and End once the kernel has ended.
  bool Begin(const ChosenLaunch& chosen, ReplayGpu& gpu, ActivityTracer::ReplayScope& scope);
  void Note(const ChosenLaunch& chosen, ActivityTracer::ReplayScope& scope);
  void End(const ChosenLaunch& chosen, ReplayGpu& gpu);
  // In place of End. Returns what stops the collector, for when the context is idle.
  std::function<void()> Abandon(const ChosenLaunch& chosen, ReplayGpu& gpu, bool gives_kernel_up);

  // Writes what is incomplete, and says which kernels were not replayed or lack counters.
  std::vector<Notice> Finish();

 private:
  using Key = std::tuple<std::string, uint32_t, CUcontext, Dim3, Dim3, uint32_t>;
  struct Job {
    int64_t duration_ns = 0;
    std::deque<InstructionMethod> methods{};  // They come before the passes.
    CountersEvent counters{};
    RangeProfiler::Progress progress{};
  };

  static Key KeyOf(const ChosenLaunch& chosen);
  void MakeGroup(Job& job, const std::string& name);
  RangeProfiler& ProfilerOf(const Job& job, ReplayGpu& gpu) const;
  // These return true if the job is over.
  bool EndPass(Job& job, ReplayGpu& gpu);
  // Gives up the job's next step.
  bool Fail(Job& job, ReplayGpu& gpu, const Failure& failure);
  void WriteWhatIsKnown(Job& job);

  const CudaAccess& cuda_;
  const CounterOptions options_;
  const MetricSet set_;
  CubinStore* cubins_;
  CounterOutput& output_;
  std::optional<Key> latest_key_;
  std::unique_ptr<InstructionCollector> collector_;  // Between Begin and End.

  std::mutex mutex_;
  std::map<Key, Job> jobs_;
  std::map<std::string, std::set<std::string>> names_by_reason_;
  std::set<std::string> grouped_;
};

}  // namespace klt::agent
