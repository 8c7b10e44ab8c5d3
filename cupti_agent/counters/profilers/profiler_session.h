#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "cupti_host/cupti_library.h"

namespace klt::agent {

// What CUPTI says of a pass that has ended.
struct EndedPass {
  size_t next_pass = 0;
  bool is_last = false;
  size_t dropped_ranges = 0;
};

// One pass over single kernels or a group, or one kernel replay, through CUPTI's older Profiling
// API. It fills the same counter data as the Range Profiler. Everything but the destructor throws
// Failure.
class ProfilerSession {
 public:
  // On a driver of another CUDA release, the Range Profiler may let single kernels run unmeasured
  // (12.x on 13.0), or shut CUPTI down (13.2 on 13.0). Sessions work there, and cost a little more.
  static bool IsNeeded(const CuptiLibrary& cupti);

  // Takes the GPU's counters until it is destroyed.
  ProfilerSession(const CuptiLibrary& cupti, CUcontext context,
                  std::shared_ptr<std::vector<uint8_t>> counter_data, size_t ranges,
                  CUpti_ProfilerRange range, CUpti_ProfilerReplayMode mode);
  // Even without Finish, the pass goes into the counter data.
  ~ProfilerSession();
  ProfilerSession(const ProfilerSession&) = delete;
  ProfilerSession& operator=(const ProfilerSession&) = delete;

  // `config` must outlive the session.
  void Start(std::span<const uint8_t> config, size_t pass);
  EndedPass Finish();

 private:
  const CuptiLibrary& cupti_;
  CUcontext context_;
  const bool replays_;
  const bool is_group_;
  // CUPTI keeps pointers into both.
  const std::shared_ptr<std::vector<uint8_t>> counter_data_;
  std::vector<uint8_t> scratch_;
  bool is_in_pass_ = false;
  bool is_profiling_ = false;
  bool is_in_range_ = false;
};

}  // namespace klt::agent
