// What many of the timeline's events have in common, written once.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "viewer_cli/analysis/timeline/timeline.h"
#include "viewer_cli/model/profiler_time.h"
#include "viewer_cli/report/json.h"
#include "viewer_cli/report/kernel_index.h"
#include "viewer_cli/report/timeline_stacks.h"

namespace klt::viewer::report {

// Each distinct set of arguments is a look, and a program can give every range its own.
inline constexpr size_t kMostArgumentSets = 50'000;

inline bool IsWork(BarKind kind) { return kind <= BarKind::kTransfer; }

class Looks {
 public:
  Looks(const Model& trace, const Timeline& timeline, const KernelIndex& kernels,
        TimelineStacks& stacks)
      : trace_(trace), timeline_(timeline), kernels_(kernels), stacks_(stacks), profiler_(trace) {}

  size_t NumberOf(const Bar& bar, LaneRole role);
  [[gnu::always_inline]] void PrefetchAheadOf(const Lane& lane, size_t place) const {
    if (lane.role != LaneRole::kEvents || place + kLookAhead >= lane.bars.size()) return;
    const Bar bar = lane.bars[place + kLookAhead];
    if (IsWork(bar.kind)) trace_.work.Prefetch(bar.event);
    if (bar.kind == BarKind::kCall) trace_.calls.Prefetch(bar.event);
    if (bar.kind == BarKind::kRange) trace_.ranges.Prefetch(bar.event);
  }

  const std::vector<Json>& data() const { return looks_; }
  bool lacks_arguments() const { return lacks_arguments_; }

 private:
  size_t OfProjection(const Bar& bar, LaneRole role);
  int64_t ProfilerNsIn(const Bar& bar) const;
  uint32_t DetailOf(const Bar& bar) const;
  std::string RemarkOn(BarKind kind, uint32_t detail) const;
  std::string AliasOf(const Bar& bar, uint32_t detail) const;
  std::vector<Argument> ArgumentsOf(const Bar& bar);
  size_t SetOf(std::vector<Argument>& arguments);
  const char* KindOf(const Bar& bar, uint32_t detail) const;

  const Model& trace_;
  const Timeline& timeline_;
  const KernelIndex& kernels_;
  TimelineStacks& stacks_;
  const ProfilerTime profiler_;
  absl::flat_hash_map<std::string, size_t> argument_sets_;
  bool lacks_arguments_ = false;
  absl::flat_hash_map<std::tuple<BarKind, uint32_t, uint32_t, int64_t, size_t>, size_t> numbers_;
  absl::flat_hash_map<std::pair<LaneRole, uint32_t>, size_t> projected_numbers_;
  std::vector<Json> looks_;
  std::string line_;
};

}  // namespace klt::viewer::report
