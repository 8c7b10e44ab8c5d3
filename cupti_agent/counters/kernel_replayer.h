#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>

#include "cupti_agent/counters/counter_output.h"
#include "cupti_agent/counters/host_memory_watch.h"
#include "cupti_agent/counters/later_launches.h"
#include "cupti_agent/counters/replay_progress.h"
#include "cupti_agent/counters/save_room.h"

namespace klt::agent {

// Measures one launch, from inside its two callbacks, and accounts for the time that this costs.
// The caller keeps all other threads out meanwhile.
//
// Counters alone come from CUPTI's replay of the launch itself. Other collectors and cold caches
// take ExtraRuns. Where either would be unsafe, LaterLaunches stand in.
class KernelReplayer {
 public:
  enum class Outcome {
    kNotMeasured,
    kDone,      // The launch now simply runs.
    kUnderWay,  // End must follow the launch.
  };

  KernelReplayer(CudaAccess& cuda, Subscription& subscription, ActivityTracer& tracer,
                 TraceWriter& writer, const RecordOptions& options);

  Outcome Begin(const ChosenLaunch& chosen);
  // For a launch that later_launches() wants.
  Outcome BeginStandIn(const ChosenLaunch& chosen);
  void End(bool launch_succeeded);

  LaterLaunches& later_launches() { return later_launches_; }
  CounterOutput& output() { return output_; }
  bool has_given_up() const { return output_.has_given_up(); }
  // What replays have taken so far, without setting the counters up.
  int64_t replay_ns() const { return replay_ns_; }

  // Frees the counters for other programs. Null stands for every context. Returns false if
  // none were held.
  bool Release(CUcontext context = nullptr);

 private:
  // What happens to the program's launch.
  enum class Role { kReplayed, kFirstOfSeveral, kStandIn };

  struct Replay {
    ChosenLaunch chosen{};
    std::string symbol{};  // The launch's own dies with its first callback.
    ProfiledGpu* gpu = nullptr;
    std::unique_ptr<ActivityTracer::ReplayScope> scope{};
    int64_t start_ns = 0;
    int64_t launched_ns = 0;
    Role role = Role::kReplayed;
    CountersEvent counters{};
  };

  // Nothing if the launch cannot be measured.
  std::optional<Replay> Prepare(const ChosenLaunch& chosen);
  ProfiledGpu& GpuOf(CUcontext context);
  bool MustUseLaterLaunches(const SaveRoom& room);
  // Nothing if the launch itself must be replayed instead.
  std::optional<Outcome> RunApart(Replay& replay, const SaveRoom& room);
  void ReportNoExtraRuns(const std::string& reason);
  Outcome Await(Replay replay, Role role);
  void EndReplay(Replay& replay, bool launch_succeeded);
  void EndFirstOfSeveral(Replay& replay);
  void Finish(Replay& replay);

  CudaAccess& cuda_;
  ActivityTracer& tracer_;
  TraceWriter& writer_;
  const CounterOptions options_;
  const MetricSet set_;
  const std::unique_ptr<CubinStore> cubins_;  // Null unless the set reads instructions.
  HostMemoryWatch host_memory_;
  CounterOutput output_;
  LaterLaunches later_launches_;
  ReplayProgress progress_;
  std::map<uint32_t, std::unique_ptr<ProfiledGpu>> gpus_;  // By device.
  std::optional<Replay> replay_;
  int64_t replay_ns_ = 0;
};

}  // namespace klt::agent
