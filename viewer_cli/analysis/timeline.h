// A trace as lanes of bars on one time axis.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "viewer_cli/analysis/profiler_time.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

enum class BarKind : uint8_t {
  kKernel,
  kReplayedKernel,
  kGraph,
  kTransfer,
  kCall,
  kRange,
  kMark,
  kProfiler,
  kUnrecorded
};

struct Bar {
  Interval time{};
  uint32_t name = 0;  // Into Timeline::names.
  BarKind kind = BarKind::kKernel;
};

struct Lane {
  std::string label{};
  std::vector<Bar> bars{};  // By start.
};

// A thread or a GPU.
struct LaneGroup {
  std::string heading{};
  std::vector<Lane> lanes{};
  std::vector<Interval> unrecorded{};  // Outside its process's capture windows, and not folded.
};

struct Timeline {
  Interval window{};
  std::vector<std::string> names{};
  std::vector<LaneGroup> groups{};
  uint64_t ranges_too_deep = 0;

  // Stretches that take no room on the axis: the profiler's time, CUDA's start-up and the time
  // outside capture windows, any of which can dwarf a short program. Never one in which a GPU
  // worked.
  IntervalSet folds{};
  int64_t folded_profiler_ns = 0;
  int64_t folded_startup_ns = 0;
  int64_t folded_unrecorded_ns = 0;
};

Timeline BuildTimeline(const Trace& trace, bool may_fold);

}  // namespace klt::viewer
