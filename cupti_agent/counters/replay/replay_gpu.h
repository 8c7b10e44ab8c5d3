#pragma once

#include <memory>
#include <optional>

#include "cupti_agent/counters/profilers/counter_claim.h"
#include "cupti_agent/counters/profilers/profiled_gpu.h"
#include "cupti_agent/counters/replay/access_probe.h"
#include "cupti_agent/counters/replay/memory_scanner.h"

namespace klt::agent {

// What is set up once for replays in a context. It may be destroyed only while that is idle.
struct ReplayGpu : ProfiledGpu {
  using ProfiledGpu::ProfiledGpu;

  void DisableProfilers() {
    ranges.Disable();
    if (groups) groups->Disable();
  }

  std::unique_ptr<CounterClaim> claim;  // Null while no replay needs or keeps the counters.
  // Each is made when it is first needed. The profilers are enabled only for one pass at a time.
  std::optional<MemoryScanner> scanner;
  std::optional<AccessProbe> probe;
  std::optional<RangeProfiler> groups;
};

}  // namespace klt::agent
