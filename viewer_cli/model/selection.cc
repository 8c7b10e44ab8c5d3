#include "viewer_cli/model/selection.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <iterator>

#include "viewer_cli/model/graph_samples.h"
#include "viewer_cli/model/like_times.h"
#include "viewer_cli/model/slices.h"
#include "viewer_cli/model/steps.h"
#include "viewer_cli/trace/counted_work.h"
#include "viewer_cli/trace/sort_events.h"

namespace klt::viewer {
namespace {

template <typename Item, typename Predicate>
std::vector<Item> Where(const std::vector<Item>& items, const Predicate& is_wanted) {
  std::vector<Item> wanted;
  std::copy_if(items.begin(), items.end(), std::back_inserter(wanted), is_wanted);
  return wanted;
}

// A thread's state is a run of samples and no event, so only its parts in the process's `times`
// stay.
void ClipThreadStates(const std::vector<IntervalSet>& times, Trace& trace) {
  const auto is_state = [&](const Slice& slice) { return IsThreadState(trace, slice); };
  if (std::none_of(trace.slices.begin(), trace.slices.end(), is_state)) return;
  std::vector<Slice> slices;
  for (const Slice& slice : trace.slices.WithAllSelected()) {
    if (!is_state(slice) || !trace.slices.Has(slice.id)) {
      slices.push_back(slice);
      continue;
    }
    const std::vector<Interval>& kept = times[trace.tracks[slice.track].process].intervals();
    for (auto part = std::ranges::upper_bound(kept, slice.time.start_ns, {}, &Interval::end_ns);
         part != kept.end() && part->start_ns < slice.time.end_ns; ++part) {
      slices.emplace_back(slice).time = {std::max(part->start_ns, slice.time.start_ns),
                                         std::min(part->end_ns, slice.time.end_ns)};
    }
  }
  SortByStart(slices);
  Packed<Slice> packed;
  for (const Slice& slice : slices) packed.push_back(slice);
  trace.slices = EventList<Slice>(std::move(packed)).Where([&](const Slice& slice) {
    return trace.slices.Has(slices[slice.id].id);
  });
}

// Spans and allocations stay whatever the time: the profiler's share of every event must be known,
// and what is in use at a moment depends on all that came before.
void KeepPlacesAndTime(const Filter& filter, Trace& trace) {
  const auto keeps = [&](uint32_t process) { return filter.Keeps(trace.processes[process]); };
  const auto on_thread = [&](const auto& event) {
    return keeps(trace.threads[event.thread].process) && filter.Keeps(event.time);
  };
  const auto on_device = [&](const auto& event) {
    return keeps(event.process) && filter.KeepsDevice(event.device);
  };
  trace.work = trace.work.Where([&](const GpuWork& item) {
    const Stream& stream = trace.streams[item.stream];
    return keeps(stream.process) && filter.KeepsDevice(stream.key.device) &&
           filter.Keeps(item.time) && !(filter.window && item.timing == Timing::kUntimed);
  });
  trace.slices = trace.slices.Where([&](const Slice& slice) {
    const Track& track = trace.tracks[slice.track];
    return keeps(track.process) && (!track.device || filter.KeepsDevice(*track.device)) &&
           filter.Keeps(slice.time);
  });
  if (filter.window) {
    const Interval time{std::max<int64_t>(filter.window->start_ns, 0), filter.window->end_ns};
    ClipThreadStates(std::vector(trace.processes.size(), IntervalSet({time})), trace);
  }
  trace.calls = trace.calls.Where(on_thread);
  trace.ranges = trace.ranges.Where(on_thread);
  trace.syncs = trace.syncs.Where(
      [&](const Sync& sync) { return keeps(sync.process) && filter.Keeps(sync.time); });
  trace.spans =
      Where(trace.spans, [&](const Span& span) { return keeps(trace.KeyOf(span).first); });
  trace.allocations = Where(trace.allocations, on_device);
  trace.counters = Where(trace.counters, on_device);
  trace.samples = Where(trace.samples, on_device);
}

// Says of a call whether it, or the call that it lies in, submitted any of `work`.
auto SubmitsAny(const EventList<GpuWork>& work, const Model& model) {
  const CallLinks& links = model.links();
  const auto submits = std::make_shared<std::vector<bool>>(model.calls.id_limit());
  for (const GpuWork& item : work) {
    if (const uint32_t call = links.CallOf(item.id); call != kNoEvent) (*submits)[call] = true;
  }
  return [&links, &model, submits,
          guesses = std::vector<size_t>(model.processes.size())](const Call& call) mutable {
    const CallKey key = model.KeyOf(call);
    const uint32_t outer = links.Find(key, guesses[key.first]);
    return outer != kNoEvent && (*submits)[outer];
  };
}

// Says of a launch that was traced whole whether it ran a node that `is_wanted`. Without estimates
// for the launch, any node of its graph counts.
template <typename Predicate>
auto RunsNodeThat(const Predicate& is_wanted, const Model& model) {
  const auto graphs = std::make_shared<GraphSet>();
  if (!FindSampledGraphs(model).empty()) {
    for (const GpuWork& item : model.work.WithAllSelected()) {
      if (item.graph_node != 0 && is_wanted(item)) graphs->insert(GraphOf(model, item));
    }
  }
  return [graphs, estimates = std::make_shared<GraphEstimates>(model), is_wanted,
          &model](const GpuWork& item) {
    if (graphs->empty() || item.graph_node != 0 || !graphs->contains(GraphOf(model, item)))
      return false;
    bool runs_it = !estimates->Covers(item);
    if (!runs_it)
      estimates->ForEachNode(item, [&](const GpuWork& node) { runs_it |= is_wanted(node); });
    return runs_it;
  };
}

bool StartsInSteps(const NamedRange& range, uint32_t process, int64_t start_ns) {
  return range.steps.empty() || range.steps[process].LengthIn({start_ns, start_ns + 1}) > 0;
}

// A range keeps what lies inside it. Steps have no gaps between them, so each keeps what starts in
// it.
bool IsIn(const NamedRange& range, uint32_t process, Interval time) {
  return range.has_name ? range.times[process].Holds(time)
                        : StartsInSteps(range, process, time.start_ns);
}

// Selected or not: work in a time span may have been submitted before it.
bool IsCallIn(const NamedRange& range, const Model& model, uint32_t id) {
  if (id == kNoEvent) return false;
  const Call call = model.calls[id];
  return IsIn(range, model.KeyOf(call).first, call.time);
}

void KeepRange(const NamedRange& range, Model& model) {
  model.work = WorkIn(range, model);
  if (range.was_captured) {
    model.node_filter.scopes = range.scopes;
    model.node_filter.launches_in_part = model.work.Where([&](const GpuWork& item) {
      return model.IsWholeGraph(item) && !IsCallIn(range, model, model.links().CallOf(item.id));
    });
  }
  ClipThreadStates(range.times, model);
  model.slices = model.slices.Where([&](const Slice& slice) {
    const CallKey key = model.KeyOf(slice);
    return key.second != 0 ? IsCallIn(range, model, model.links().Find(key))
                           : IsIn(range, key.first, slice.time);
  });
  model.ranges = model.ranges.Where([&](const Range& each) {
    return IsIn(range, model.threads[each.thread].process, each.time);
  });
  model.syncs =
      model.syncs.Where([&](const Sync& sync) { return IsIn(range, sync.process, sync.time); });
  model.calls =
      model.calls.Where([&, submits = SubmitsAny(model.work, model)](const Call& call) mutable {
        return IsCallIn(range, model, call.id) || (range.was_captured && submits(call));
      });
}

void KeepKernels(const std::vector<bool>& kernels, Model& model) {
  const auto is_named = [&](const GpuWork& item) { return item.is_kernel && kernels[item.detail]; };
  const auto runs_it = RunsNodeThat(is_named, model);
  model.work =
      model.work.Where([&](const GpuWork& item) { return is_named(item) || runs_it(item); });
  model.node_filter.kernels = kernels;
  model.calls = model.calls.Where(SubmitsAny(model.work, model));
  model.syncs = model.syncs.Where([](const Sync&) { return false; });
  model.slices = model.slices.Where([](const Slice&) { return false; });
  model.counters =
      Where(model.counters, [&](const Counters& each) { return kernels[each.kernel]; });
}

// By counters, whether a launch of their kernel is selected that may do the counted work.
std::vector<bool> ResembleSelectedWork(const Model& model) {
  std::map<KernelOnGpu, CountedTimes> unmatched = CountedTimesByKernel(model);
  std::vector<bool> is_unlike(model.counters.size());
  for (const auto& [kernel, times] : unmatched) {
    for (const auto& [ns, place] : times) is_unlike[place] = true;
  }
  absl::flat_hash_set<KernelOnGpu> selected;
  for (const GpuWork& item : model.work) {
    if (!item.is_kernel) continue;
    const auto found = unmatched.find(*selected.insert(KernelOnGpuOf(model, item)).first);
    if (found == unmatched.end()) continue;
    const auto ns = static_cast<double>(item.time.duration_ns());
    for (CountedTimes& times = found->second; !times.empty();) {
      const auto nearest = NearestTo(ns, times);
      if (item.timing == Timing::kTraced && !kSameWork.Allows(ns, nearest->first)) break;
      is_unlike[nearest->second] = false;
      times.erase(nearest);
    }
  }
  std::vector<bool> resembles(model.counters.size());
  for (size_t i = 0; i < resembles.size(); ++i) {
    resembles[i] = !is_unlike[i] && selected.contains(KernelOnGpuOf(model.counters[i]));
  }
  return resembles;
}

// For a filter that keeps some of a kernel's launches.
void KeepCountersOfWork(const GroupWork& group_work, bool keeps_groups, Model& model) {
  if (model.counters.empty()) return;
  absl::flat_hash_set<LaunchId> own;
  absl::flat_hash_set<KernelOnGpu> with_own;
  model.ForEachProfiled(model.work, [&](const GpuWork&, const Counters& launch) {
    own.insert(launch.launch_id());
    with_own.insert(KernelOnGpuOf(launch));
  });
  const std::vector<bool> resembles = ResembleSelectedWork(model);
  model.counters = Where(model.counters, [&](const Counters& each) {
    if (!each.is_group()) {
      return own.contains(each.launch_id()) ||
             (!with_own.contains(KernelOnGpuOf(each)) && resembles[&each - model.counters.data()]);
    }
    const std::vector<GpuWork> work = group_work.Of(each);
    const auto is_kept = [&](const GpuWork& item) { return model.work.Has(item.id); };
    return keeps_groups || (!work.empty() && std::all_of(work.begin(), work.end(), is_kept));
  });
}

Interval TimeOfSamples(const Filter& filter, const Trace& trace) {
  if (filter.kernel.empty() && !filter.HasRange()) {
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
  trace.samples =
      Where(trace.samples, [](const SampleSeries& each) { return !each.times.empty(); });
}

}  // namespace

EventList<GpuWork> WorkIn(const NamedRange& range, const Model& model) {
  const CallLinks& links = model.links();
  const auto was_captured = [&](const GpuWork& item) {
    return range.has_name && range.scopes[model.graph_nodes[item.graph_node].scope];
  };
  const auto runs_captured = RunsNodeThat(was_captured, model);
  return model.work.Where([&](const GpuWork& item) {
    if (!range.steps.empty() &&
        !StartsInSteps(range, model.KeyOf(item).first, SubmissionTime(model, item))) {
      return false;
    }
    return !range.has_name || was_captured(item) || runs_captured(item) ||
           IsCallIn(range, model, links.CallOf(item.id));
  });
}

Model WithCallsOfWork(Model model) {
  model.calls = model.calls.WithAllSelected().Where(
      [&, submits = SubmitsAny(model.work, model)](const Call& call) mutable {
        return model.calls.Has(call.id) || submits(call);
      });
  return model;
}

absl::StatusOr<Model> Select(Model model, const Filter& filter) {
  if (filter.KeepsAll()) return model;
  const GroupWork group_work(model);
  if (filter.window || !filter.KeepsAllPlaces()) KeepPlacesAndTime(filter, model);
  if (filter.HasRange()) {
    const absl::StatusOr<NamedRange> range = FindRange(model, filter);
    if (!range.ok()) return range.status();
    KeepRange(*range, model);
  }
  if (!filter.kernel.empty()) {
    const absl::StatusOr<std::vector<bool>> kernels = FindKernels(model, filter.kernel);
    if (!kernels.ok()) return kernels.status();
    KeepKernels(*kernels, model);
  }
  if (filter.window || filter.HasRange()) {
    KeepCountersOfWork(group_work, /*keeps_groups=*/!filter.kernel.empty(), model);
  }
  model.window = filter.window;
  model.is_filtered = filter.window || filter.HasRange() || !filter.kernel.empty();
  if (model.is_filtered && !model.samples.empty()) KeepSamples(TimeOfSamples(filter, model), model);
  return model;
}

}  // namespace klt::viewer
