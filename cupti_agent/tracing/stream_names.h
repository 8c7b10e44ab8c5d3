// The names that a program gives its streams through NVTX, which knows only their handles.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "cupti_agent/cupti/cuda_access.h"
#include "cupti_agent/cupti/subscription.h"
#include "proto/description.h"

namespace klt::agent {

// CUPTI crashes when it is asked about a stream that is gone, whereas naming one does the program
// no harm. So a handle is looked up only as its stream is created or used. Thread-safe.
class StreamNames {
 public:
  // At any time: a name waits for the recording.
  void Name(CUstream stream, std::string_view name);

  // For a recording. `has_missed_calls`: streams may exist already.
  void Attach(const CudaAccess& cuda, Subscription& subscription, bool has_missed_calls);
  void Detach() { cupti_ = nullptr; }

  // On the writer's thread.
  void WriteTo(Description& description);

 private:
  void WatchUses(const CudaAccess& cuda, Subscription& subscription);
  void Place(CUcontext context, CUstream stream);
  void PlaceIfNamed(CUcontext context, CUstream stream);

  // Both libraries stay for good.
  std::atomic<const CuptiLibrary*> cupti_ = nullptr;
  std::atomic<const DriverLibrary*> driver_ = nullptr;
  std::atomic<bool> has_names_ = false;

  std::mutex mutex_;
  std::map<CUstream, std::string> names_;
  std::map<CUstream, StreamKey> places_;
  std::map<StreamKey, std::string> unwritten_;
};

}  // namespace klt::agent
