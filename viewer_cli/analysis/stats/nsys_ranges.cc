#include "viewer_cli/analysis/stats/nsys_ranges.h"

#include <algorithm>

#include "viewer_cli/io/limits.h"

namespace klt::viewer {
namespace {

// Of one thread, by start. Ranges that nest end last to first, which costs nothing for the others.
class OpenRanges {
 public:
  explicit OpenRanges(const Trace& trace) : trace_(trace) {}

  std::span<const size_t> indices() const { return indices_; }

  void Add(size_t index) {
    indices_.push_back(index);
    first_ends_.push_back(std::min(first_ends_.back(), trace_.ranges[index].time.end_ns));
  }

  void DropThoseEndingBefore(int64_t time_ns) {
    std::vector<size_t> kept;
    for (; first_ends_.back() < time_ns; first_ends_.pop_back(), indices_.pop_back()) {
      if (trace_.ranges[indices_.back()].time.end_ns >= time_ns) kept.push_back(indices_.back());
    }
    std::for_each(kept.rbegin(), kept.rend(), [this](size_t index) { Add(index); });
  }

 private:
  const Trace& trace_;
  std::vector<size_t> indices_;
  std::vector<int64_t> first_ends_ = {INT64_MAX};  // Element i: the earliest of the first i ranges.
};

}  // namespace

void ForEachWithNsysRanges(
    const Model& trace,
    const std::function<void(const Call&, const GpuWork&, std::span<const size_t>)>& visit) {
  std::vector<OpenRanges> open_by_thread(trace.threads.size(), OpenRanges(trace));
  auto next = trace.ranges.begin();
  trace.ForEachCall([&](const Call& call, std::span<const GpuWork> submitted) {
    for (const GpuWork& item : submitted) {
      if (item.timing == Timing::kUntimed) continue;
      for (; next != trace.ranges.end() && (*next).time.start_ns <= call.time.start_ns; ++next) {
        const Range range = *next;
        if (range.style != RangeStyle::kMark) open_by_thread[range.thread].Add(range.id);
      }
      OpenRanges& open = open_by_thread[call.thread];
      open.DropThoseEndingBefore(call.time.end_ns);
      visit(call, item, open.indices());
    }
  });
}

std::optional<std::string> WhyRangesAreTooDeep(const Model& trace) {
  uint64_t pairs = 0;
  size_t deepest = 0;
  ForEachWithNsysRanges(trace, [&](const Call&, const GpuWork&, std::span<const size_t> ranges) {
    pairs += ranges.size();
    deepest = std::max(deepest, ranges.size());
  });
  if (pairs <= kRangePairsAlwaysListed || pairs <= kMaxMeanRangeDepth * trace.work.count()) {
    return std::nullopt;
  }
  return "it counts each launch in every NVTX range that is open, and these nest up to " +
         std::to_string(deepest) + " deep, where the limit is " +
         std::to_string(kMaxMeanRangeDepth) +
         " on average. Look for a push without its pop, or use nvtx_tree.";
}

}  // namespace klt::viewer
