// A trace as lanes of bars on one time axis.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "viewer_cli/model/intervals.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

enum class BarKind : uint8_t {
  kKernel,
  kReplayedKernel,
  kGraph,
  kTransfer,
  kSlice,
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
  uint32_t event = 0;  // Into Trace::work, slices, calls, ranges or spans, as its kind says.

  constexpr auto Fields() { return std::tie(time, name, kind, event); }
};

// The lanes of projections.h say again what others hold, where it matters to the GPU.
enum class LaneRole : uint8_t { kEvents, kRanges, kModules, kIdle };

struct Lane {
  std::string label{};
  Packed<Bar> bars{};  // By start.
  LaneRole role = LaneRole::kEvents;
};

struct CounterSample {
  Interval time{};
  float value = 0;  // NaN if the GPU gave none.
};

struct CounterLane {
  std::string label{};
  std::string metric{};
  std::string unit{};
  std::string meaning{};
  std::vector<CounterSample> samples{};
};

// A thread or a GPU.
struct LaneGroup {
  std::string heading{};
  std::vector<Lane> lanes{};
  std::vector<Interval> unrecorded{};  // Outside its process's capture windows, and not folded.
  uint32_t process = 0;
  std::optional<uint32_t> device{};  // Absent for a thread.
  std::vector<CounterLane> counters{};
};

struct Timeline {
  Interval window{};
  std::vector<std::string> names{};
  std::vector<LaneGroup> groups{};
  std::set<std::string> slice_kinds{};  // Of the slices that are drawn.
  uint64_t ranges_too_deep = 0;

  // Stretches that take no room on the axis: the profiler's time, CUDA's start-up and the time
  // outside capture windows, any of which can dwarf a short program. Never one in which a GPU
  // worked.
  IntervalSet folds{};
  int64_t folded_profiler_ns = 0;
  int64_t folded_startup_ns = 0;
  int64_t folded_unrecorded_ns = 0;
};

struct TimelineOptions {
  bool may_fold = false;
  size_t most_range_lanes = 6;
  bool has_thread_states = false;     // They say nothing where bars have no names.
  std::vector<Interval> must_show{};  // Even before the first event or after the last.
};
Timeline BuildTimeline(const Trace& trace, const TimelineOptions& options);

// For a view that can fold and unfold: adds the folds to a timeline that was built without them.
void ChooseFolds(const Trace& trace, Timeline& timeline);

// "230 ms of CUDA start-up and 847 ms of the profiler's own time"; empty if nothing is folded.
std::string FoldedText(const Timeline& timeline);

}  // namespace klt::viewer
