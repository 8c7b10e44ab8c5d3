#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <tuple>

#include "cupti_agent/counters/counter_output.h"
#include "cupti_agent/counters/instruction_table.h"
#include "cupti_agent/counters/launch.h"
#include "cupti_agent/cupti/cuda_access.h"
#include "cupti_agent/tracing/activity_tracer.h"

namespace klt::agent {

// Where a launch cannot run again, later launches of the same kernel stand in for it: one for the
// stall samples, one for the counts by instruction, and one for each counter pass if need be.
// Only WantOf may be called while the gate is open.
class LaterLaunches {
 public:
  enum class Want { kNothing, kInstructions, kCounters };

  LaterLaunches(const CudaAccess& cuda, const MetricSet& set, CubinStore* cubins,
                CounterOutput& output)
      : cuda_(cuda), set_(set), cubins_(cubins), output_(output) {}

  // For a launch that has ended. With `counters`, it lacks their values too.
  void Add(const ChosenLaunch& chosen, int64_t duration_ns, std::optional<CountersEvent> counters);
  Want WantOf(const ChosenLaunch& chosen);
  bool empty();

  // These surround a launch that is wanted. End follows only if Begin returns true.
  bool Begin(const ChosenLaunch& chosen, ProfiledGpu& gpu, ActivityTracer::ReplayScope& scope);
  void End(const ChosenLaunch& chosen, ProfiledGpu& gpu, ActivityTracer::ReplayScope& scope,
           bool launch_succeeded);

  // Writes what is incomplete, and says which kernels were not launched often enough.
  std::optional<Notice> Finish();

 private:
  using Key = std::tuple<std::string, uint32_t, CUcontext, Dim3, Dim3, uint32_t>;
  struct Job {
    uint64_t correlation = 0;
    int64_t duration_ns = 0;
    std::deque<InstructionMethod> methods{};
    std::optional<CountersEvent> counters{};
    RangeProfiler::Progress progress{};

    bool is_done() const { return methods.empty() && !counters; }
  };

  static Key KeyOf(const ChosenLaunch& chosen);
  void EndPass(Job& job, ProfiledGpu& gpu);
  // Gives up the job's next step.
  void Fail(Job& job, ProfiledGpu& gpu, const Failure& failure);

  const CudaAccess& cuda_;
  const MetricSet& set_;
  CubinStore* cubins_;
  CounterOutput& output_;
  std::unique_ptr<InstructionCollector> collector_;  // Between Begin and End.

  std::mutex mutex_;
  std::map<Key, Job> jobs_;
};

}  // namespace klt::agent
