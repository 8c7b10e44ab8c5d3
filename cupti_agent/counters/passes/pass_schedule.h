#pragma once

#include <vector>

#include "cupti_agent/counters/passes/submission.h"
#include "proto/notices.h"

namespace klt::agent {

// Decides which of the program's own launches serve as which counter passes. PassTurns calls it
// for one thread at a time.
class PassSchedule {
 public:
  virtual ~PassSchedule() = default;

  // Returns true to keep other threads' launches out until AfterLaunch, which follows only then.
  virtual bool OnLaunch(const Submission& launch) = 0;
  virtual void AfterLaunch(bool succeeded) = 0;
  // The outermost range of the name that --step or --range gave, or a step of the C API.
  virtual void OnRange(bool begins) = 0;
  // What is being measured cannot go on, and its pass has been abandoned.
  virtual void OnInterruption() = 0;
  // For the default mode, where replays measure kernels too. NoteMeasured tells of those.
  virtual void NoteMeasured(uint64_t /*key*/) {}
  virtual bool HasMeasured(uint64_t /*key*/) const { return false; }
  // By its own passes.
  virtual bool HasMeasuredAny() const { return false; }

  // Writes what is incomplete, and says what is missing.
  virtual std::vector<Notice> Conclude() = 0;
};

}  // namespace klt::agent
