// An estimate of the time that tracing added to a program. docs/performance.md has the measurements
// behind it.
#pragma once

#include <cstdint>
#include <vector>

#include "viewer_cli/analysis/diagnosis/lane.h"

namespace klt::viewer::diagnosis {

class TracingCost {
 public:
  TracingCost(const Trace& trace, const Lane& lane);

  // The CPU's time for any one call. Other tools' costs are not known, and count as none.
  int64_t call_ns() const { return call_ns_; }
  // That of the call that submitted this item, which is the call's first.
  int64_t OfCall(const Item& item) const {
    return item.is_of_graph ? OfGraphLaunch(item) : call_ns_;
  }
  // The CPU's time for the ranges of PyTorch's emit_nvtx that start between two calls.
  int64_t OfRangesIn(Interval time) const;
  // The same, as a mean for one item.
  int64_t ranges_of_item_ns() const { return ranges_of_item_ns_; }
  // The GPU's time, of a gap between two nodes of a graph.
  int64_t BetweenNodes(int64_t gap_ns) const;

 private:
  struct RangeStart {
    int64_t time_ns = 0;
    int64_t cost_before_ns = 0;  // Of all earlier ranges.
  };

  void FindRanges(const Trace& trace, double slowness);
  int64_t OfGraphLaunch(const Item& first) const;

  const Lane& lane_;
  // Then nearly all nodes are estimates, in launches that ran without that cost.
  const bool samples_graphs_;
  int64_t call_ns_ = 0;
  std::vector<RangeStart> ranges_;  // By time. If there are any, one more ends them.
  int64_t ranges_of_item_ns_ = 0;
};

}  // namespace klt::viewer::diagnosis
