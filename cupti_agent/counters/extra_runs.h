#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cupti_agent/counters/cache_flusher.h"
#include "cupti_agent/counters/checkpoint.h"
#include "cupti_agent/counters/cubin_store.h"
#include "cupti_agent/counters/instruction_table.h"
#include "cupti_agent/counters/launch.h"
#include "cupti_agent/counters/profiled_gpu.h"
#include "cupti_agent/tracing/activity_tracer.h"

namespace klt::agent {

// Measures a launch before it happens. The kernel runs once for each collector and counter pass,
// and a checkpoint undoes each run. The program's own launch then follows, untouched.
class ExtraRuns {
 public:
  struct Request {
    const CudaAccess& cuda;
    ProfiledGpu& gpu;
    CubinStore* cubins;  // Null unless the set reads instructions.
    ActivityTracer::ReplayScope& scope;
    const MetricSet& set;
    bool flushes_caches;
    bool has_room_for_replay;  // For the copy of memory that CUPTI's own replay makes.
    const Launch& launch;
  };

  struct Result {
    // If one of these is set, the kernel has not run.
    std::optional<std::string> why_no_checkpoint{};
    bool was_refused = false;

    std::optional<std::vector<double>> values{};
    Samples samples{};
    std::vector<InstructionValues> instructions{};
    std::optional<Failure> failure{};  // Why there are no values.
    std::vector<Notice> problems{};
  };

  // The context must be idle, and all other threads held.
  static Result Measure(const Request& request);

 private:
  explicit ExtraRuns(const Request& request) : request_(request) {}

  void MeasureOnThisThread();
  void Collect();
  // One collector's failure leaves the others their turn.
  void Attempt(const char* what, const std::function<void()>& collect);
  void Add(InstructionCollector&& collector);
  void SampleOverTime(int64_t duration_ns);
  void TakePasses();
  void Prepare();
  void Run();
  void Undo();

  const Request& request_;
  Result result_;
  std::optional<CacheFlusher> flusher_;
  std::optional<Checkpoint> checkpoint_;
  bool has_run_ = false;  // Since memory was last as the program left it.
};

}  // namespace klt::agent
