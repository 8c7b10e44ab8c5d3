#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "cupti_agent/counters/call_states.h"
#include "cupti_agent/counters/capture_watch.h"
#include "cupti_agent/counters/counting.h"
#include "cupti_agent/counters/replay/call_gate.h"
#include "cupti_agent/counters/replay/graph_replayer.h"
#include "cupti_agent/counters/replay/kernel_replayer.h"
#include "cupti_agent/counters/replay/loop_handover.h"
#include "cupti_agent/counters/selection/launch_selector.h"
#include "cupti_agent/cupti/subscription.h"

namespace klt::agent {

// Watches the program's driver calls, and has the chosen launches replayed while the other
// threads wait at the gate. The default mode leaves some of them to the program's loop instead.
class ReplayCounting : public Counting {
 public:
  ReplayCounting(const RecordingParts& parts, const RecordOptions& options);

  bool Stop() override;
  std::vector<Notice> Conclude() override;

 private:
  void OnEnter(CUpti_CallbackId id, const CUpti_CallbackData& call);
  void OnExit(CUpti_CallbackId id, const CUpti_CallbackData& call);
  // These describe the launch in `work`, if a loop is being looked for.
  bool BeginReplayIfChosen(const Launch& launch, uint64_t correlation,
                           std::optional<Submission>& work);
  bool BeginGraphIfChosen(const GraphLaunch& launch, const CUpti_CallbackData& call,
                          std::optional<Submission>& work);
  // Calls `begin` behind the closed gate, which stays closed if that returns true. Takes `work` if
  // the loop has been shown it.
  bool BeginAlone(const ChosenLaunch& launch, std::optional<Submission>& work,
                  const std::function<bool()>& begin);
  bool CloseGate(int64_t patience_ns);
  void EndReplay(const Launch& launch, bool launch_succeeded);
  void OpenGate();

  CudaAccess& cuda_;
  TraceWriter& writer_;
  const std::atomic<bool>& is_paused_;
  const std::function<void()> end_before_exit_handlers_;
  const CallStates calls_;
  CaptureWatch captures_;
  LaunchSelector selector_;
  CallGate gate_;
  Patience gate_patience_;
  KernelReplayer replayer_;  // Used only while the gate is closed.
  GraphReplayer graphs_;
  // Its lock is taken only inside the gate, or behind the closed one.
  std::optional<LoopHandover> loop_;
  bool is_stand_in_ = false;   // Of the replay under way.
  uint64_t replayed_key_ = 0;  // Likewise.
  bool is_stuck_ = false;      // A replay had not ended when the recording did.
  std::atomic<bool> stopped_ = false;
  // That needs an idle GPU, so each of the program's calls looks for the moment.
  std::atomic<bool> has_collector_to_stop_ = false;
};

}  // namespace klt::agent
