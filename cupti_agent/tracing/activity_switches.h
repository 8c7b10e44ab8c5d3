#pragma once

#include <array>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "common/options/record_options.h"
#include "cupti_agent/cupti/cuda_access.h"

namespace klt::agent {

// KIND_KERNEL would run the program's kernels one at a time.
inline constexpr std::array kKindsOfGpuWork = {
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
    CUPTI_ACTIVITY_KIND_MEMSET};

// Which activity records CUPTI produces. Whatever was switched on is switched off in reverse.
// Thread-safe.
class ActivitySwitches {
 public:
  ActivitySwitches(const CudaAccess& cuda, const TraceOptions& options)
      : cuda_(cuda), options_(options) {}

  // Throws Failure, with everything off again.
  void TurnOn();
  void TurnOff();

  // Adds a kind that only some programs need, and that the recording can do without. It is on
  // whenever the others are. Callbacks may call this. Returns why CUPTI refuses the kind, if it
  // does.
  CUptiResult Demand(CUpti_ActivityKind kind);
  // The same before TurnOn, which tries it. A later Demand tells of a refusal.
  void Wish(CUpti_ActivityKind kind);

 private:
  void Undo();
  CUptiResult EnableDemanded(CUpti_ActivityKind kind);
  void EnableKind(CUpti_ActivityKind kind);
  void EnableSelectedCalls();

  const CudaAccess& cuda_;
  const TraceOptions options_;
  std::mutex mutex_;
  bool is_on_ = false;
  std::map<CUpti_ActivityKind, CUptiResult> demanded_;
  std::vector<std::function<void()>> undo_;
};

}  // namespace klt::agent
