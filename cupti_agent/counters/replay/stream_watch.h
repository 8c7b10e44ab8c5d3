#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "cupti_agent/counters/selection/launch.h"
#include "cupti_agent/cupti/cuda_access.h"
#include "cupti_agent/cupti/subscription.h"

namespace klt::agent {

// Notices when a context has been given work on a second stream. Until then none of its kernels can
// have waited for later GPU work, since that would have queued behind it. Thread-safe.
class StreamWatch {
 public:
  // Follows copies, memsets and graphs by itself.
  StreamWatch(const CudaAccess& cuda, Subscription& subscription);

  void Note(const Launch& launch) { Note(launch.context, launch.stream); }
  bool has_seen_several() const { return has_seen_several_; }

 private:
  void Note(CUcontext context, CUstream stream);

  std::atomic<bool> has_seen_several_ = false;
  std::mutex mutex_;
  std::map<CUcontext, CUstream> first_streams_;
};

}  // namespace klt::agent
