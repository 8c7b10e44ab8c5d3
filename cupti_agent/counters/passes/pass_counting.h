#pragma once

#include <optional>

#include "cupti_agent/counters/capture_watch.h"
#include "cupti_agent/counters/counting.h"
#include "cupti_agent/counters/passes/pass_turns.h"
#include "cupti_agent/counters/selection/launch_selector.h"

namespace klt::agent {

// For the replay modes in which no launch runs twice.
class PassCounting : public Counting {
 public:
  PassCounting(const RecordingParts& parts, const RecordOptions& options);

  bool Stop() override { return turns_.Stop(); }
  std::vector<Notice> Conclude() override;

 private:
  std::optional<Submission> Read(CUpti_CallbackId id, const CUpti_CallbackData& call);

  CudaAccess& cuda_;
  const bool measures_groups_;
  CaptureWatch captures_;
  LaunchSelector selector_;
  CounterOutput output_;
  PassTurns turns_;
};

}  // namespace klt::agent
