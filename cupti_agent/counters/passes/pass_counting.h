#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "cupti_agent/counters/call_states.h"
#include "cupti_agent/counters/capture_watch.h"
#include "cupti_agent/counters/counting.h"
#include "cupti_agent/counters/passes/pass_runner.h"
#include "cupti_agent/counters/selection/launch_selector.h"

namespace klt::agent {

// For the replay modes in which no launch runs twice: shows the program's launches and steps to a
// PassSchedule, one thread at a time.
class PassCounting : public Counting {
 public:
  PassCounting(const RecordingParts& parts, const RecordOptions& options);
  ~PassCounting() override;

  bool Stop() override;
  std::vector<Notice> Conclude() override;

 private:
  // Shared with the NVTX watcher, which can be called after this object is gone.
  struct Guard {
    std::timed_mutex mutex;
    bool is_stopped = false;
  };

  void WatchRanges();
  void OnEnter(CUpti_CallbackId id, const CUpti_CallbackData& call);
  void OnExit(const CUpti_CallbackData& call);
  std::optional<Submission> Read(CUpti_CallbackId id, const CUpti_CallbackData& call);
  bool IsFollowed(CUcontext context);
  void Interrupt();

  const RecordingParts parts_;
  const CounterOptions options_;
  const std::shared_ptr<Guard> guard_ = std::make_shared<Guard>();
  const CallStates calls_;
  CaptureWatch captures_;
  LaunchSelector selector_;
  bool is_stuck_ = false;  // A pass had not ended when the recording did.

  // Guarded by guard_.
  PassRunner runner_;
  const std::unique_ptr<PassSchedule> schedule_;
  CUcontext followed_context_ = nullptr;
  CUcontext passed_over_context_ = nullptr;
  int range_depth_ = 0;
};

}  // namespace klt::agent
