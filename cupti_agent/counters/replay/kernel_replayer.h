#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "cupti_agent/counters/counter_output.h"
#include "cupti_agent/counters/counting.h"
#include "cupti_agent/counters/replay/later_launches.h"
#include "cupti_agent/counters/replay/replay_progress.h"
#include "cupti_agent/counters/replay/watched_launch.h"
#include "cupti_agent/counters/selection/launch_selector.h"

namespace klt::agent {

// Measures one launch, from inside its two callbacks, and accounts for the time that this costs.
// The caller keeps all other threads out meanwhile.
//
// The program's launch always runs first, and is traced. If WatchedLaunch finds it repeatable,
// ExtraRuns follow; if not, LaterLaunches stand in. A kernel that does not end by itself is
// skipped.
class KernelReplayer {
 public:
  KernelReplayer(const RecordingParts& parts, const RecordOptions& options);
  ~KernelReplayer();
  KernelReplayer(const KernelReplayer&) = delete;
  KernelReplayer& operator=(const KernelReplayer&) = delete;

  // Asks the selector, and completes `launch` with its answer. For any thread.
  LaunchSelector::Decision Choose(LaunchSelector& selector, ChosenLaunch& launch);

  // If these return true, End must follow the launch. If not, the launch simply runs.
  bool Begin(const ChosenLaunch& chosen);
  // For a launch that later_launches() wants.
  bool BeginStandIn(const ChosenLaunch& chosen);
  // Likewise for nodes of a graph that are replayed together. `measured` has some of the kernels
  // among `pieces`, by their places among those. The caller then launches one piece at a time, and
  // goes on only while AwaitPiece returns true.
  bool BeginSeries(const std::vector<Series::Piece>& pieces,
                   const std::map<size_t, ChosenLaunch>& measured);
  bool AwaitPiece(std::string_view symbol);
  // Returns whether extra runs have given values.
  bool End(bool launch_succeeded);

  // Does `work` on a thread of the agent's own, also between Begin and End. The trace gets none of
  // its calls, and of its GPU work only what passes for that of `launch`.
  void DoOwnWork(const ChosenLaunch& launch, const std::function<void()>& work);
  IdleWatch& idle() { return idle_; }

  // For any thread.
  void NoteLaunch(const Launch& launch) { code_.NoteLaunch(launch); }
  bool MayWait(std::string_view symbol) { return code_.MayWait(symbol); }
  // As far as its arguments and its module tell. On a thread of the agent's own.
  bool MayUseHostMemory(const Relaunch& kernel);
  // For a launch that could not be given the GPU to itself.
  void NoteBusy(std::string_view symbol);
  LaterLaunches& later_launches() { return later_launches_; }
  CounterOutput& output() { return output_; }

  bool HasWaited(std::string_view symbol) const { return waiting_.contains(symbol); }
  bool holds_counters() const { return !gpus_.empty(); }
  bool has_given_up() const { return output_.has_given_up(); }
  // What replays have taken so far, without setting the counters up.
  int64_t replay_ns() const { return replay_ns_; }

  // A collector cannot be stopped while a kernel runs, so that of a skipped kernel
  // stays open until StopOpenCollectorIfIdle finds the GPU idle.
  bool has_open_collector() const { return open_collector_context_ != nullptr; }
  void StopOpenCollectorIfIdle();

  // Frees the counters of idle contexts for other programs.
  void Release(IdleWatch::Effort effort);
  // Frees them for the recording's other collector, and keeps what has been set up. Returns false
  // if a context is busy.
  bool YieldCounters();
  // For a context that is being destroyed.
  void Forget(CUcontext context);

  std::vector<Notice> Conclude();

 private:
  struct Replay {
    ChosenLaunch chosen{};
    std::string symbol{};  // The launch's own dies with its first callback.
    ReplayGpu* gpu = nullptr;
    std::unique_ptr<ActivityTracer::ReplayScope> scope{};
    int64_t span_start_ns = 0;
    bool is_stand_in = false;
    std::unique_ptr<WatchedLaunch> watched{};  // Null unless the kernel may yet run again.
    std::string why_once{};
    std::map<size_t, CountersEvent> counters{};  // By place among the kernels of the series.
    bool is_series = false;
    IdleWatch::State state = IdleWatch::State::kIdle;  // After the latest of its pieces.
  };

  // Nothing if the launch cannot be measured.
  std::optional<Replay> Prepare(const ChosenLaunch& chosen);
  ReplayGpu& GpuOf(CUcontext context);
  // Launches and most other CUDA calls are unsupported inside CUPTI's callbacks.
  void OnOwnThread(ActivityTracer::ReplayScope& scope, CUcontext context,
                   const std::function<void()>& work) const;
  // Runs a step of WatchedLaunch, and drops that if the step fails.
  void Watch(Replay& replay, const std::function<void()>& step);
  void BeginWatching(Replay& replay, const std::vector<Series::Piece>& pieces,
                     const std::map<size_t, ChosenLaunch>& measured);
  void Await(Replay replay);
  // Nothing if that is not safe, and otherwise whether there are values.
  std::optional<bool> RunAgainIfSafe(Replay& replay);
  void Abandon(Replay& replay, IdleWatch::State state);
  void StopOpenCollector();
  void AddSpan(Replay& replay, SpanKind kind);

  CudaAccess& cuda_;
  ActivityTracer& tracer_;
  TraceWriter& writer_;
  const CounterOptions options_;
  const MetricSet set_;
  const std::unique_ptr<CubinStore> cubins_;  // Null unless the set reads instructions.
  IdleWatch idle_;
  AllocationWatch allocations_;
  CodeWatch code_;
  CounterOutput output_;
  LaterLaunches later_launches_;
  ReplayProgress progress_;
  std::map<uint32_t, std::unique_ptr<ReplayGpu>> gpus_;  // By device.
  std::optional<Replay> replay_;
  std::atomic<int64_t> replay_ns_ = 0;
  CUcontext open_collector_context_ = nullptr;
  std::function<void()> stop_open_collector_;
  std::set<std::string, std::less<>> waiting_;  // Symbols of kernels that have once not ended.

  std::mutex mutex_;
  std::set<std::string> passed_over_;  // Symbols of kernels that have only met a busy GPU.
};

}  // namespace klt::agent
