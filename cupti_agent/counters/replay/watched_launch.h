#pragma once

#include <cstdint>
#include <optional>

#include "cupti_agent/counters/idle_watch.h"
#include "cupti_agent/counters/replay/code_watch.h"
#include "cupti_agent/counters/replay/replay_gpu.h"
#include "cupti_agent/counters/replay/series.h"
#include "cupti_agent/counters/replay/snapshot.h"

namespace klt::agent {

// The program's own launch, which runs first and shows whether the kernel may run again. It may if
// it used nothing but the context's private device memory, all of which can be put back. The same
// goes for a series of launches.
//
// The constructor and Judge need the context current and idle, and a thread of the agent's own.
// They throw NotRepeatable, or another Failure. The destructor never waits.
class WatchedLaunch {
 public:
  struct Watches {
    const CudaAccess& cuda;
    IdleWatch& contexts;
    AllocationWatch& allocations;
    CodeWatch& code;
  };

  // Just before the launch.
  WatchedLaunch(const Watches& watches, ReplayGpu& gpu, const std::vector<Series::Piece>& pieces);
  // Once it has ended.
  void Judge();

  // Whether the GPU's probe has been started, and must be finished or abandoned.
  bool is_probing() const { return is_probing_; }
  // CUPTI's own replay restores all memory that the driver knows, whoever else writes it.
  bool allows_cupti_replay() const { return allows_cupti_replay_; }

  const Series& series() const { return series_; }
  Snapshot& snapshot() { return snapshot_; }

 private:
  const DriverLibrary& driver_;
  ReplayGpu& gpu_;
  const Series series_;
  const CodeWatch::Module modules_;  // Those of all its kernels, as one.
  const MemoryMap map_;
  Snapshot snapshot_;
  const bool may_have_heap_;
  bool is_probing_ = false;
  bool allows_cupti_replay_ = false;
};

}  // namespace klt::agent
