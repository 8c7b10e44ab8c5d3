#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "cupti_agent/counters/capture_watch.h"
#include "cupti_agent/counters/counter_output.h"
#include "cupti_agent/counters/counting.h"
#include "cupti_agent/counters/idle_watch.h"
#include "cupti_agent/counters/passes/pass_schedule.h"
#include "cupti_agent/counters/status_line.h"

namespace klt::agent {

// The passes of some launches in a row, or of one group.
struct Measurement {
  RangeProfiler::Progress passes{};
  // Counts the instructions once more after the last pass, to see whether the work is the same.
  std::optional<RangeProfiler::Progress> check{};
  uint32_t device = 0;
  ClockReadings clocks{};

  bool is_complete() const { return passes.is_complete() && (!check || check->is_complete()); }
};

// Makes a stretch of the program's own launches a counter pass, and accounts for its time and for
// the launches that go untraced. One thread at a time; nothing here throws Failure.
class PassRunner {
 public:
  // What it has in common with the recording's other collectors.
  struct Shared {
    const CaptureWatch& captures;
    CounterOutput& output;
    // Has them let go of the GPU's counters, and returns whether they did.
    std::function<bool()> free_counters = [] { return true; };
  };

  PassRunner(const RecordingParts& parts, const RecordOptions& options, const Shared& shared);
  ~PassRunner();
  PassRunner(const PassRunner&) = delete;
  PassRunner& operator=(const PassRunner&) = delete;

  // In a pass over single kernels, all later work queues behind each kernel, and CUPTI offers no
  // way out. So a kernel must first have ended by itself in a trial: a launch on an idle GPU, with
  // no counters. EndTrial follows the launch if BeginTrial returns true, and says whether it ended.
  bool BeginTrial(CUcontext context);
  bool EndTrial();
  bool is_in_trial() const { return trial_context_ != nullptr; }

  // Sets the context's counters up if need be. The functions below are about that context. Returns
  // false if no pass can begin now.
  bool Prepare(CUcontext context);
  Measurement NewMeasurement(size_t ranges, bool is_group) const;
  uint32_t passes() const { return gpu_->main.ranges.passes(); }
  // How many kernels' counter data may be held at once.
  size_t most_ranges() const { return gpu_->most_ranges; }

  // `measurement` must stay where it is until the pass ends.
  bool Begin(Measurement& measurement, size_t most_ranges = 1);
  // Waits for the pass's work so far. If that does not end, it returns false and the pass is lost,
  // with the measurement's earlier ones.
  bool AwaitWork();
  // Likewise.
  bool End();
  // The pass in hand, if there is one, counts for nothing.
  void Abandon();
  bool is_open() const { return open_ != nullptr; }

  // Nothing if there has been no pass. The caller adds what tells the launch.
  std::optional<CountersEvent> Evaluate(const Measurement& measurement, size_t range);

  // The time since `start_ns` was the profiler's.
  void NoteOwnTime(int64_t start_ns);

  // Frees the counters for other programs: now, or at the first launch that finds the GPU idle.
  // Returns true if now.
  bool Release(IdleWatch::Effort effort = IdleWatch::Effort::kGlance);
  // For a context that is being destroyed.
  void Forget(CUcontext context);

  // PassTurns reports launches here: those that began without the lock, until they end.
  std::atomic<int>& launches_under_way() { return launches_under_way_; }
  void NoteLaunch();

  CounterOutput& output() { return output_; }
  // It is cleared when the pass ends.
  StatusLine& status() { return status_; }
  bool is_over_budget() const { return options_.budget_ns && spent_ns_ >= *options_.budget_ns; }

 private:
  struct Gpu {
    Gpu(const CudaAccess& cuda, CUcontext context, uint32_t device, const CounterOptions& options);

    bool is_enabled() const;
    void Disable();

    ProfiledGpu main;
    std::unique_ptr<RangeProfiler> checker;  // Null where a check would tell nothing.
    size_t most_ranges = 1;
  };

  void SetUp(CUcontext context, uint32_t device);
  bool WaitUntilIdle(CUcontext context);
  RangeProfiler& OpenProfiler() const;
  RangeProfiler::Progress& OpenProgress() const;
  void Close();

  const RecordingParts parts_;
  const CounterOptions options_;
  const CaptureWatch& captures_;
  IdleWatch idle_;
  CounterOutput& output_;
  const std::function<bool()> free_counters_;
  StatusLine status_;
  std::map<uint32_t, std::unique_ptr<Gpu>> gpus_;  // By device.
  Gpu* gpu_ = nullptr;
  std::atomic<int> launches_under_way_ = 0;
  int64_t spent_ns_ = 0;
  CUcontext trial_context_ = nullptr;
  bool owes_release_ = false;

  // Of the open pass.
  Measurement* open_ = nullptr;
  bool is_check_ = false;
  int64_t start_ns_ = 0;
  uint64_t untraced_launches_ = 0;
};

}  // namespace klt::agent
