#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "cupti_agent/counters/launch.h"
#include "cupti_agent/counters/range_profiler.h"
#include "cupti_agent/counters/replay_progress.h"
#include "cupti_agent/cupti/cuda_access.h"
#include "cupti_agent/tracing/activity_tracer.h"
#include "cupti_agent/writer/trace_writer.h"

namespace klt::agent {

// Takes the counters of one launch, from inside its two callbacks, and accounts for the time that
// this costs. The caller keeps all other threads out meanwhile.
class KernelReplayer {
 public:
  KernelReplayer(CudaAccess& cuda, ActivityTracer& tracer, TraceWriter& writer,
                 const RecordOptions& options);

  // Returns false if the launch will simply run; End is not called then. `entered_ns` is when its
  // callback began.
  bool Begin(const Launch& launch, uint64_t launch_index, uint64_t correlation, int64_t entered_ns);
  void End(bool launch_succeeded);

  // Set after an error that trying again would not mend.
  bool has_given_up() const { return has_given_up_; }

  // Frees the counters for other programs. Null stands for every context. Returns false if
  // none were held.
  bool Release(CUcontext context = nullptr);

 private:
  struct Replay {
    RangeProfiler* profiler = nullptr;
    CountersEvent counters{};
    int64_t start_ns = 0;
    std::unique_ptr<ActivityTracer::ReplayScope> scope{};
  };

  RangeProfiler& ProfilerFor(CUcontext context, uint32_t device);
  void ReportOnce(const Notice& notice);
  void NoteFailedReplay(const Failure& failure);

  CudaAccess& cuda_;
  ActivityTracer& tracer_;
  TraceWriter& writer_;
  const CounterOptions options_;
  ReplayProgress progress_;
  std::map<uint32_t, std::unique_ptr<RangeProfiler>> profilers_;  // By device.
  std::optional<Replay> replay_;
  std::set<std::string> reported_;
  int failures_in_a_row_ = 0;
  bool has_given_up_ = false;
};

}  // namespace klt::agent
