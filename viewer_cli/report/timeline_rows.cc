#include "viewer_cli/report/timeline_rows.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "viewer_cli/analysis/sections/sampled_lanes.h"
#include "viewer_cli/trace/counted_work.h"

namespace klt::viewer::report {
namespace {

// Kernels of a graph share a stream and run side by side, and a call can hold another.
std::vector<Lane> SplitIntoRows(Lane lane) {
  std::vector<Lane> rows;
  const auto overlap = [](const Bar& a, const Bar& b) { return a.time.end_ns > b.time.start_ns; };
  if (std::adjacent_find(lane.bars.begin(), lane.bars.end(), overlap) == lane.bars.end()) {
    rows.push_back(std::move(lane));
    return rows;
  }
  std::vector<int64_t> ends_ns;
  for (const Bar& bar : lane.bars) {
    const size_t row =
        std::ranges::find_if(ends_ns, [&](int64_t ns) { return ns <= bar.time.start_ns; }) -
        ends_ns.begin();
    if (row == kMostRowsOfLane) continue;
    if (row == rows.size()) {
      rows.push_back({.label = rows.empty() ? lane.label : "", .role = lane.role});
      ends_ns.emplace_back();
    }
    rows[row].bars.push_back(bar);
    ends_ns[row] = bar.time.end_ns;
  }
  return rows;
}

CounterLane& LaneFor(const SampledLane& sampled, LaneGroup& group) {
  const auto found =
      std::find_if(group.counters.begin(), group.counters.end(),
                   [&](const CounterLane& lane) { return lane.metric == sampled.metric; });
  if (found != group.counters.end()) return *found;
  return group.counters.emplace_back(CounterLane{sampled.label, sampled.metric, sampled.unit,
                                                 "Sampled over one more run of the kernel."});
}

// The samples are of another run of the kernel, so what reaches beyond this one is cut off.
void AddSamples(const SampledLanes& samples, Interval time, LaneGroup& group) {
  for (const SampledLane& sampled : samples.lanes) {
    CounterLane& lane = LaneFor(sampled, group);
    int64_t end_ns = time.start_ns + samples.start_ns;
    for (size_t i = 0; i < sampled.values.size(); ++i) {
      const int64_t free_ns =
          lane.samples.empty() ? time.start_ns : lane.samples.back().time.end_ns;
      const int64_t start_ns = std::max({end_ns, time.start_ns, free_ns});
      end_ns += samples.durations_ns[i];
      const Interval shown{start_ns, std::min(end_ns, time.end_ns)};
      if (shown.duration_ns() > 0)
        lane.samples.push_back({shown, static_cast<float>(sampled.values[i])});
    }
  }
}

void AddCounterLanes(const Model& trace, Rows& rows) {
  trace.ForEachProfiled(trace.work, [&](const GpuWork& item, const Counters& launch) {
    if (!HasOwnSamples(item, launch)) return;
    const Stream& stream = trace.streams[item.stream];
    for (LaneGroup& group : rows.groups) {
      if (group.process == stream.process && group.device == stream.key.device) {
        AddSamples(LanesOf(launch), item.time, group);
      }
    }
  });
  for (const LaneGroup& group : rows.groups) {
    for (const CounterLane& lane : group.counters) rows.events += lane.samples.size();
  }
}

uint64_t CountRuns(const Rows& rows, int64_t step_ns) {
  std::atomic<uint64_t> runs = 0;
  const auto count_in = [&](const auto& items) {
    uint64_t own = 0;
    ForEachRun(items, step_ns, [&](size_t, size_t) { ++own; });
    runs += own;
  };
  std::vector<const Lane*> lanes;
  for (const LaneGroup& group : rows.groups) {
    for (const Lane& lane : group.lanes) lanes.push_back(&lane);
    for (const CounterLane& lane : group.counters) count_in(lane.samples);
  }
  ParallelFor(lanes.size(), [&](size_t i) { count_in(lanes[i]->bars); });
  return runs;
}

}  // namespace

Rows RowsOf(const Model& trace, Timeline& timeline) {
  Rows rows{.too_deep = timeline.ranges_too_deep};
  for (LaneGroup& group : timeline.groups) {
    std::vector<Lane> lanes = std::exchange(group.lanes, {});
    rows.groups.push_back(std::move(group));
    for (Lane& lane : lanes) {
      rows.too_deep += lane.bars.size();
      for (Lane& row : SplitIntoRows(std::move(lane))) {
        rows.too_deep -= row.bars.size();
        (row.role == LaneRole::kEvents ? rows.events : rows.projected) += row.bars.size();
        rows.groups.back().lanes.push_back(std::move(row));
      }
    }
  }
  // A framework's threads have dozens of rows, which would push the GPUs out of view.
  std::stable_partition(rows.groups.begin(), rows.groups.end(),
                        [](const LaneGroup& group) { return group.device.has_value(); });
  AddCounterLanes(trace, rows);
  return rows;
}

int64_t StepToFit(const Rows& rows, uint64_t most) {
  if (rows.events + rows.projected <= most) return 0;
  std::vector<int64_t> steps_ns;
  for (int64_t power = 1; power <= 1'000'000'000'000'000; power *= 10) {
    steps_ns.insert(steps_ns.end(), {power, 2 * power, 5 * power});
  }
  const uint64_t goal = std::max(most, CountRuns(rows, steps_ns.back()));
  return *std::partition_point(steps_ns.begin(), steps_ns.end() - 1,
                               [&](int64_t step_ns) { return CountRuns(rows, step_ns) > goal; });
}

}  // namespace klt::viewer::report
