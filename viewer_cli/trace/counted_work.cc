#include "viewer_cli/trace/counted_work.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "common/options/metric_sets.h"
#include "viewer_cli/trace/sort_events.h"

namespace klt::viewer {
namespace {

std::tuple<uint32_t, uint32_t, uint64_t> OrderOf(const Trace& trace, uint32_t id) {
  const GpuWork item = trace.work[id];
  const Stream& stream = trace.streams[item.stream];
  return {stream.process, stream.key.device, item.correlation};
}

}  // namespace

void JoinCounters(std::span<GpuWork> launches, Trace& trace) {
  struct Replay {
    Counters* counters = nullptr;
    std::optional<Interval> kernel_time{};
  };
  absl::flat_hash_map<LaunchId, Replay> replays;
  for (Counters& launch : trace.counters) {
    if (!launch.is_group()) replays[launch.launch_id()] = {&launch};
  }
  for (Span& span : trace.spans) {
    const auto found = replays.find({trace.KeyOf(span), 0});
    if (span.kind != SpanKind::kKernelReplay || found == replays.end() ||
        found->second.counters->ran_apart)
      continue;
    const double duration = trace.ValueOf(*found->second.counters, kDurationMetric).value_or(-1);
    if (duration < 0 || duration > static_cast<double>(span.time.duration_ns())) continue;
    span.kernel_ns = std::llround(duration);
    found->second.kernel_time = {span.time.end_ns - span.kernel_ns, span.time.end_ns};
  }
  for (GpuWork& item : launches) {
    const auto found = replays.find(trace.LaunchIdOf(item));
    if (found == replays.end()) continue;
    auto& [counters, kernel_time] = found->second;
    counters->kernel = item.detail;
    if (counters->ran_apart) continue;
    // An imported replay has no span, and its launch has the time already.
    if (!kernel_time && item.timing == Timing::kTraced &&
        trace.ValueOf(*counters, kDurationMetric) == item.time.duration_ns()) {
      kernel_time = item.time;
    }
    item.time = kernel_time.value_or(Interval{});
    item.timing = kernel_time ? Timing::kReplayed : Timing::kUntimed;
  }
}

GroupWork::GroupWork(const Trace& trace) : trace_(trace) {
  if (std::none_of(trace.counters.begin(), trace.counters.end(), IsCountedGroup)) return;
  sorted_.reserve(trace.work.count());
  for (const GpuWork& item : trace.work) sorted_.push_back(item.id);
  SortNearlySorted(sorted_,
                   [&](uint32_t a, uint32_t b) { return OrderOf(trace, a) < OrderOf(trace, b); });
}

std::vector<GpuWork> GroupWork::Of(const Counters& group) const {
  std::vector<GpuWork> work;
  if (!IsCountedGroup(group)) return work;
  const std::tuple first(group.process, group.device, group.correlation);
  const std::tuple last(group.process, group.device, group.group_end_correlation);
  for (auto id = std::partition_point(sorted_.begin(), sorted_.end(),
                                      [&](uint32_t each) { return OrderOf(trace_, each) < first; });
       id != sorted_.end() && OrderOf(trace_, *id) <= last; ++id) {
    const GpuWork item = trace_.work[*id];
    if (group.graph_node == 0 || group.graph_node == item.graph_node) work.push_back(item);
  }
  return work;
}

}  // namespace klt::viewer
