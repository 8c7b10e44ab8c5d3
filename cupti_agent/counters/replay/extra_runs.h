#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "cupti_agent/counters/cubin_store.h"
#include "cupti_agent/counters/profilers/instruction_table.h"
#include "cupti_agent/counters/replay/cache_flusher.h"
#include "cupti_agent/counters/replay/watched_launch.h"
#include "cupti_agent/tracing/activity_tracer.h"

namespace klt::agent {

// Measures a launch that has been judged repeatable. The kernel runs once more for each collector
// and counter pass, each time from the memory that the launch found. Then the launch's own result
// is put back.
class ExtraRuns {
 public:
  struct Request {
    const CudaAccess& cuda;
    ProfiledGpu& gpu;
    CubinStore* cubins;  // Null unless the set reads instructions.
    ActivityTracer::ReplayScope& scope;
    const MetricSet& set;
    bool flushes_caches;
    WatchedLaunch& launch;
    std::vector<size_t> measured;  // Places among the kernels of its series.
  };

  struct Result {
    std::vector<std::vector<double>> values{};  // For all that are measured, or for none.
    Samples samples{};
    std::vector<InstructionValues> instructions{};
    std::optional<Failure> failure{};  // Why there are no values.
    std::vector<Notice> problems{};
  };

  // On a thread of the agent's own, with the context current and idle, and all other threads held.
  static Result Measure(const Request& request);

 private:
  explicit ExtraRuns(const Request& request) : request_(request) {}

  void Collect();
  void RestoreResult();
  int64_t TimeRun();
  // One collector's failure leaves the others their turn.
  void Attempt(const char* what, const std::function<void()>& collect);
  void Add(InstructionCollector&& collector);
  void SampleOverTime(int64_t duration_ns);
  void TakePasses();
  void Prepare();
  void Run() { request_.launch.series().Run(); }

  const Request& request_;
  Result result_;
  std::optional<CacheFlusher> flusher_;
};

}  // namespace klt::agent
