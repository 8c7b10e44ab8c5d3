#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "cupti_agent/counters/call_states.h"
#include "cupti_agent/counters/passes/pass_runner.h"

namespace klt::agent {

// Shows the program's launches and steps to a PassSchedule, one thread at a time.
class PassTurns {
 public:
  PassTurns(const RecordingParts& parts, const RecordOptions& options,
            const PassRunner::Shared& shared);
  ~PassTurns();
  PassTurns(const PassTurns&) = delete;
  PassTurns& operator=(const PassTurns&) = delete;

  // Whether this thread's CUDA calls are those that CUPTI makes for a pass.
  static bool IsInOwnCall();

  // These surround a launch call. `read` is called in the thread's turn.
  void Enter(const std::function<std::optional<Submission>()>& read);
  void Exit(bool succeeded);

  // In place of those two, for a launch that another collector measures. Returns whether the GPU's
  // counters are free.
  bool StepAside(const Submission& launch);

  // As in PassSchedule.
  void NoteMeasured(uint64_t key);
  bool HasMeasured(uint64_t key);
  bool HasMeasuredAny();

  // As in Counting.
  bool Stop();
  std::vector<Notice> Conclude();

 private:
  // Shared with the NVTX watcher, which can be called after this object is gone.
  struct Guard {
    std::timed_mutex mutex;
    bool is_stopped = false;
  };

  void WatchRanges();
  bool IsFollowed(CUcontext context);
  void Interrupt();

  const RecordingParts parts_;
  const CounterOptions options_;
  const std::shared_ptr<Guard> guard_ = std::make_shared<Guard>();
  const CallStates calls_;
  bool is_stuck_ = false;  // A pass had not ended when the recording did.

  // Guarded by guard_.
  PassRunner runner_;
  const std::unique_ptr<PassSchedule> schedule_;
  CUcontext followed_context_ = nullptr;
  CUcontext passed_over_context_ = nullptr;
  int range_depth_ = 0;
};

}  // namespace klt::agent
