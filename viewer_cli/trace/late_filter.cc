#include "viewer_cli/trace/late_filter.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "common/base/kernel_name.h"
#include "viewer_cli/trace/counted_work.h"

namespace klt::viewer {
namespace {

using GroupKey = std::pair<CallKey, uint64_t>;

GroupKey KeyOf(const Counters& group) {
  return {{group.process, group.correlation}, group.group_end_correlation};
}

absl::flat_hash_map<GroupKey, size_t> GroupSizes(const Trace& trace) {
  const GroupWork work(trace);
  absl::flat_hash_map<GroupKey, size_t> sizes;
  for (const Counters& each : trace.counters) {
    if (each.is_group()) sizes[KeyOf(each)] = work.Of(each).size();
  }
  return sizes;
}

void KeepProcessAndDevice(const Filter& filter, Trace& trace) {
  const auto is_other = [&](uint32_t process) { return !filter.Keeps(trace.processes[process]); };
  const auto by_thread = [&](const auto& event) {
    return is_other(trace.threads[event.thread].process);
  };
  const auto by_device = [&](const auto& event) {
    return is_other(event.process) || filter.device.value_or(event.device) != event.device;
  };
  std::erase_if(trace.work, [&](const GpuWork& item) {
    const auto& [process, key, name] = trace.streams[item.stream];
    return is_other(process) || filter.device.value_or(key.device) != key.device;
  });
  std::erase_if(trace.slices, [&](const Slice& slice) {
    const Track& track = trace.tracks[slice.track];
    return is_other(track.process) ||
           (filter.device && track.device && filter.device != track.device);
  });
  std::erase_if(trace.calls, by_thread);
  std::erase_if(trace.ranges, by_thread);
  std::erase_if(trace.spans, by_thread);
  std::erase_if(trace.syncs, [&](const Sync& sync) { return is_other(sync.process); });
  std::erase_if(trace.allocations, by_device);
  std::erase_if(trace.counters, by_device);
  std::erase_if(trace.samples, by_device);
}

void KeepKernels(const std::string& pattern, Trace& trace) {
  const KernelFilter filter(pattern);
  std::vector<bool> is_wanted;
  is_wanted.reserve(trace.kernels.size());
  for (const Kernel& each : trace.kernels)
    is_wanted.push_back(filter.Matches(trace.texts[each.name]));
  std::erase_if(trace.work,
                [&](const GpuWork& item) { return !item.is_kernel || !is_wanted[item.detail]; });
  std::erase_if(trace.counters, [&](const Counters& launch) { return !is_wanted[launch.kernel]; });
}

void KeepWindow(Interval window, Trace& trace) {
  const auto is_outside = [&](const auto& event) {
    return event.time.end_ns < window.start_ns || event.time.start_ns > window.end_ns;
  };
  std::erase_if(trace.work, [&](const GpuWork& item) {
    return item.timing == Timing::kUntimed || is_outside(item);
  });
  std::erase_if(trace.calls, is_outside);
  std::erase_if(trace.syncs, is_outside);
  std::erase_if(trace.ranges, is_outside);
  std::erase_if(trace.slices, is_outside);
  if (trace.counters.empty()) return;
  absl::flat_hash_set<CallKey> kept;
  for (const GpuWork& item : trace.work) kept.insert(trace.KeyOf(item));
  std::erase_if(trace.counters, [&](const Counters& launch) {
    return !launch.is_group() && !kept.contains({launch.process, launch.correlation});
  });
}

Interval TimeOfSamples(const Filter& filter, const Trace& trace) {
  if (filter.kernel.empty() && filter.range.empty()) {
    return filter.window.value_or(Interval{INT64_MIN, INT64_MAX});
  }
  Interval hull{INT64_MAX, INT64_MIN};
  const auto include = [&](Interval time) {
    hull = {std::min(hull.start_ns, time.start_ns), std::max(hull.end_ns, time.end_ns)};
  };
  for (const GpuWork& item : trace.work) {
    if (item.timing != Timing::kUntimed) include(item.time);
  }
  for (const Range& range : trace.ranges) include(range.time);
  return hull;
}

void KeepSamples(Interval time, Trace& trace) {
  for (SampleSeries& series : trace.samples) {
    std::vector<Interval>& times = series.times;
    const auto first = std::partition_point(
        times.begin(), times.end(), [&](Interval each) { return each.end_ns < time.start_ns; });
    const auto end = std::partition_point(
        first, times.end(), [&](Interval each) { return each.start_ns <= time.end_ns; });
    const auto width = std::ssize(trace.metric_lists[series.metric_list]);
    series.values = {series.values.begin() + (first - times.begin()) * width,
                     series.values.begin() + (end - times.begin()) * width};
    times = {first, end};
  }
  std::erase_if(trace.samples, [](const SampleSeries& series) { return series.times.empty(); });
}

}  // namespace

bool KeepsAll(const Filter& filter) {
  return filter.kernel.empty() && filter.range.empty() && !filter.window && !filter.pid &&
         !filter.device && !filter.rank;
}

absl::Status FilterLate(const Filter& filter, Trace& trace) {
  if (KeepsAll(filter)) return absl::OkStatus();
  const auto sizes = GroupSizes(trace);
  KeepProcessAndDevice(filter, trace);
  if (filter.window) KeepWindow(*filter.window, trace);
  if (!filter.kernel.empty()) KeepKernels(filter.kernel, trace);
  if (absl::Status status = FinishFiltering(filter, trace); !status.ok()) return status;
  if (filter.kernel.empty() && trace.is_filtered) {
    const auto sizes_now = GroupSizes(trace);
    std::erase_if(trace.counters, [&](const Counters& each) {
      if (!each.is_group()) return false;
      const size_t size = sizes_now.at(KeyOf(each));
      return size == 0 || size != sizes.at(KeyOf(each));
    });
  }
  KeepSamples(TimeOfSamples(filter, trace), trace);
  return absl::OkStatus();
}

}  // namespace klt::viewer
