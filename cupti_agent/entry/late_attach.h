#pragma once

#include <memory>

#include "cupti_agent/entry/cuda_recording.h"

namespace klt::agent {

// Takes CUPTI in a process where CUDA may be at work already. Not thread-safe.
//
// The first cuptiSubscribe of a process write-locks a lock of the driver's that launches read-lock,
// so threads that launch without pause keep it out for ever. It cannot be called off either. So it
// runs on a thread of its own, which goes on after the program has stopped waiting.
class LateAttach {
 public:
  // Throws Failure, after 5 seconds at most.
  std::unique_ptr<CudaRecording> NewRecording(const RecordOptions& options);

  bool is_under_way() const { return attempt_ != nullptr; }

 private:
  struct Attempt;

  std::shared_ptr<Attempt> attempt_;  // One that was given up, and may not have ended.
};

}  // namespace klt::agent
