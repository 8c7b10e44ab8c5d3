#include "viewer_cli/analysis/timeline/timeline.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "common/base/kernel_name.h"
#include "common/base/text.h"
#include "proto/slice_kinds.h"
#include "viewer_cli/analysis/sampling/coarse_samples.h"
#include "viewer_cli/analysis/sections/sampled_lanes.h"
#include "viewer_cli/model/processes.h"
#include "viewer_cli/model/slices.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/trace/collective_slice.h"
#include "viewer_cli/trace/sort_events.h"

namespace klt::viewer {
namespace {

// Less than this share of the window is no reason to bend the axis.
constexpr double kShareWorthFolding = 0.2;
// Of each counter lane. Two minutes have millions, which no picture can show.
constexpr size_t kMostSamples = 40'000;

const char* ProfilerSpanName(SpanKind kind) {
  if (kind == SpanKind::kKernelReplay) return "replay";
  if (kind == SpanKind::kCounterPasses) return "counter passes";
  return kind == SpanKind::kProfilerSetup ? "set-up" : nullptr;
}

std::vector<CounterLane> CounterLanesOf(const Trace& trace, const SampleSeries& series,
                                        Interval window) {
  const sampling::CoarseSamples coarse = sampling::Coarsen(trace, series, window, kMostSamples);
  std::string meaning = "Of the whole GPU, sampled every " + DurationText(series.interval_ns) + ".";
  if (coarse.step_ns > series.interval_ns) {
    meaning += " Drawn as means over " + DurationText(coarse.step_ns) +
               "; a narrower --time keeps every sample.";
  }
  std::vector<CounterLane> lanes;
  for (size_t metric = 0; metric < coarse.metrics.size() && !coarse.times.empty(); ++metric) {
    if (!DeservesLane(coarse.metrics, metric)) continue;
    const auto& [name, unit] = coarse.metrics[metric];
    CounterLane& lane = lanes.emplace_back(CounterLane{LaneLabel(name), name, unit, meaning});
    for (size_t i = 0; i < coarse.times.size(); ++i) {
      const Interval time{std::max(coarse.times[i].start_ns, window.start_ns),
                          std::min(coarse.times[i].end_ns, window.end_ns)};
      lane.samples.push_back({time, coarse.values[i * coarse.metrics.size() + metric]});
    }
  }
  return lanes;
}

Interval HullOfEvents(const Trace& trace) {
  Interval hull{INT64_MAX, INT64_MIN};
  const auto include = [&](Interval time) {
    hull = {std::min(hull.start_ns, time.start_ns), std::max(hull.end_ns, time.end_ns)};
  };
  for (const GpuWork& item : trace.work) {
    if (item.timing != Timing::kUntimed) include(item.time);
  }
  for (const Slice& slice : trace.slices) {
    if (IsOtherWork(trace, slice)) include(slice.time);
  }
  for (const Call& call : trace.calls) include(call.time);
  for (const Range& range : trace.ranges) include(range.time);
  for (const Span& span : trace.spans) {
    if (span.kind == SpanKind::kCounterPasses && !trace.is_filtered) include(span.time);
  }
  return hull.start_ns <= hull.end_ns ? hull : Interval{};
}

template <typename Item>
uint32_t IndexOf(const Item& item, const std::vector<Item>& items) {
  return static_cast<uint32_t>(&item - items.data());
}

class Builder {
 public:
  Builder(const Trace& trace, const TimelineOptions& options, Timeline& timeline)
      : trace_(trace),
        options_(options),
        timeline_(timeline),
        threads_(trace.threads.size()),
        threads_by_id_(trace.processes.size()),
        has_many_hosts_(std::any_of(
            trace.processes.begin(), trace.processes.end(),
            [&](const Process& each) { return each.info.host != trace.processes[0].info.host; })) {
    for (const Thread& thread : trace.threads) {
      threads_by_id_[thread.process][thread.id] = IndexOf(thread, trace.threads);
    }
    for (const std::string& text : trace.texts)
      timeline_.names.push_back(TerminalRangeName("", text));
  }

  void Build() {
    InParallel({[&] {
                  for (const Range& range : trace_.ranges) AddRange(range);
                },
                [&] {
                  for (const GpuWork& item : trace_.work) AddWork(item);
                },
                [&] {
                  for (const Call& call : trace_.calls) AddCall(call);
                }});
    for (const Span& span : trace_.spans) AddSpan(span);
    AddSlices();
    for (const uint32_t process : ProcessesInOrder(trace_)) {
      const size_t first = timeline_.groups.size();
      AppendThreads(process);
      AppendDevices(process);
      std::vector<Interval> unrecorded =
          UnrecordedParts(trace_.processes[process], timeline_.window);
      std::erase_if(unrecorded, [&](Interval time) {
        return timeline_.folds.LengthIn(time) == time.duration_ns();
      });
      for (size_t i = first; i < timeline_.groups.size(); ++i) {
        timeline_.groups[i].unrecorded = unrecorded;
        timeline_.groups[i].process = process;
      }
    }
  }

 private:
  struct ThreadLanes {
    std::vector<Lane> ranges;
    Lane marks{.label = "marks"};
    Lane calls{.label = "CUDA"};
    Lane profiler{.label = "profiler"};
    std::map<std::string, Lane> slices{};  // By kind.
  };

  struct DeviceLanes {
    std::map<StreamKey, Lane> streams;
    std::map<std::string, Lane> slices;  // By kind, for those that are in no stream.
  };

  uint32_t NameOf(const std::string& text) {
    const std::lock_guard lock(names_mutex_);
    const auto [entry, is_new] = added_names_.try_emplace(text, timeline_.names.size());
    if (is_new) timeline_.names.push_back(entry->first);
    return entry->second;
  }

  void AddCall(const Call& call) {
    threads_[call.thread].calls.bars.push_back({call.time, call.name, BarKind::kCall, call.id});
  }

  // A range goes in the first lane that is free, which for nested ones is their depth.
  void AddRange(const Range& range) {
    ThreadLanes& thread = threads_[range.thread];
    if (range.style == RangeStyle::kMark) {
      thread.marks.bars.push_back({range.time, range.name, BarKind::kMark, range.id});
      return;
    }
    auto lane = std::find_if(thread.ranges.begin(), thread.ranges.end(), [&](const Lane& each) {
      return each.bars.back().time.end_ns <= range.time.start_ns;
    });
    if (lane == thread.ranges.end()) {
      if (thread.ranges.size() == options_.most_range_lanes) {
        ++timeline_.ranges_too_deep;
        return;
      }
      lane = thread.ranges.insert(lane, {.label = thread.ranges.empty() ? "NVTX" : ""});
    }
    // The calls of one operator share a name, so that they can share a label.
    uint32_t& name = range_names_[range.name];
    if (name == 0) name = NameOf(TerminalRangeName("", trace_.texts[range.name]));
    lane->bars.push_back({range.time, name, BarKind::kRange, range.id});
  }

  void AddSpan(const Span& span) {
    const char* name = ProfilerSpanName(span.kind);
    const Interval time{span.time.start_ns, span.time.end_ns - span.kernel_ns};
    const bool is_folded = timeline_.folds.LengthIn(time) > 0;
    const bool is_visible =
        time.end_ns > timeline_.window.start_ns && time.start_ns < timeline_.window.end_ns;
    if (is_visible && !is_folded && name != nullptr) {
      threads_[span.thread].profiler.bars.push_back(
          {time, NameOf(name), BarKind::kProfiler, IndexOf(span, trace_.spans)});
    }
  }

  void AddWork(const GpuWork& item) {
    if (item.timing == Timing::kUntimed) return;
    Bar bar{.time = item.time, .kind = BarKind::kTransfer};
    if (trace_.IsWholeGraph(item)) {
      bar = {item.time, trace_.kernels[item.detail].name, BarKind::kGraph};
    } else if (item.is_kernel) {
      uint32_t& name = kernel_names_[trace_.kernels[item.detail].name];
      if (name == 0) name = NameOf(FunctionName(trace_.KernelName(item.detail)));
      bar.name = name;
      bar.kind = item.timing == Timing::kReplayed ? BarKind::kReplayedKernel : BarKind::kKernel;
    } else {
      bar.name = NameOf(std::string(ShortOperationName(trace_.transfers[item.detail].kind)));
    }
    bar.event = item.id;
    Lane*& lane = lanes_of_streams_[item.stream];
    if (lane == nullptr) lane = &LaneOf(trace_.streams[item.stream]);
    lane->bars.push_back(bar);
  }

  Lane& LaneOf(const Stream& stream) {
    Lane& lane = devices_[stream.process][stream.key.device].streams[stream.key];
    if (lane.label.empty()) lane.label = StreamLabel(stream);
    return lane;
  }

  Lane& LaneOf(const Track& track) {
    if (track.owner == TrackOwner::kStream) return LaneOf(trace_.streams[track.stream]);
    const std::string& kind = trace_.texts[track.kind];
    // Workers come and go with each epoch, so they share a lane.
    Lane& lane = kind == slice::kWorkerState ? workers_[track.process]
                 : track.device              ? devices_[track.process][*track.device].slices[kind]
                                             : threads_[track.thread].slices[kind];
    lane.label = kind;
    return lane;
  }

  void AddSlices() {
    std::vector<Lane*> lanes(trace_.tracks.size());
    for (const Slice& slice : trace_.slices) {
      if (IsCollective(trace_, slice)) continue;  // Its range and its kernel are drawn.
      const Track& track = trace_.tracks[slice.track];
      Interval time = slice.time;
      if (IsThreadState(trace_, slice)) {
        time = {std::max(time.start_ns, timeline_.window.start_ns),
                std::min(time.end_ns, timeline_.window.end_ns)};
        if (!options_.has_thread_states || time.duration_ns() <= 0) continue;
      }
      if (lanes[slice.track] == nullptr) {
        lanes[slice.track] = &LaneOf(track);
        timeline_.slice_kinds.insert(trace_.texts[track.kind]);
      }
      lanes[slice.track]->bars.push_back({time, slice.name, BarKind::kSlice, slice.id});
    }
    for (Lane* lane : std::set(lanes.begin(), lanes.end())) {
      if (lane == nullptr) continue;
      std::vector<Bar> bars(lane->bars.begin(), lane->bars.end());
      SortByStart(bars);
      lane->bars = Packed<Bar>(bars);
    }
  }

  std::string ProcessPrefix(uint32_t process) const {
    const Process& own = trace_.processes[process];
    if (trace_.processes.size() == 1 && !own.rank) return "";
    return absl::StrCat(ProcessLabel(own),
                        has_many_hosts_ && !own.info.host.empty() ? " on " + own.info.host : "",
                        ", ");
  }

  void AppendThreads(uint32_t process) {
    for (const auto& [id, index] : threads_by_id_[process]) {
      const std::string& name = trace_.threads[index].name;
      ThreadLanes& thread = threads_[index];
      LaneGroup group{
          absl::StrCat(ProcessPrefix(process), "thread ", id, name.empty() ? "" : " ", name),
          std::move(thread.ranges)};
      for (Lane* lane : {&thread.marks, &thread.calls, &thread.profiler}) {
        if (!lane->bars.empty()) group.lanes.push_back(std::move(*lane));
      }
      for (auto& [kind, lane] : thread.slices) group.lanes.push_back(std::move(lane));
      if (!group.lanes.empty()) timeline_.groups.push_back(std::move(group));
    }
    if (const auto lane = workers_.find(process); lane != workers_.end()) {
      timeline_.groups.push_back({ProcessPrefix(process) + "DataLoader workers"});
      timeline_.groups.back().lanes.push_back(std::move(lane->second));
    }
  }

  void AppendDevices(uint32_t process) {
    const auto& devices = trace_.processes[process].devices;
    for (auto& [device, lanes] : devices_[process]) {
      const std::string name = devices.contains(device) ? devices.at(device).name : "";
      LaneGroup& group = timeline_.groups.emplace_back(LaneGroup{
          .heading =
              absl::StrCat(ProcessPrefix(process), "GPU ", device, name.empty() ? "" : " ", name),
          .device = device});
      for (const SampleSeries& series : trace_.samples) {
        if (series.process != process || series.device != device) continue;
        group.counters = CounterLanesOf(trace_, series, timeline_.window);
      }
      for (auto& [key, lane] : lanes.streams) group.lanes.push_back(std::move(lane));
      for (auto& [kind, lane] : lanes.slices) group.lanes.push_back(std::move(lane));
    }
  }

  const Trace& trace_;
  const TimelineOptions options_;
  Timeline& timeline_;
  std::vector<ThreadLanes> threads_;
  std::map<uint32_t, Lane> workers_;                         // By process.
  std::vector<std::map<uint32_t, uint32_t>> threads_by_id_;  // By process.
  const bool has_many_hosts_;
  std::map<uint32_t, std::map<uint32_t, DeviceLanes>> devices_;  // By process and ordinal.
  std::vector<Lane*> lanes_of_streams_ = std::vector<Lane*>(trace_.streams.size());
  std::mutex names_mutex_;
  std::map<std::string, uint32_t> added_names_;
  // By text; 0 until it is needed.
  std::vector<uint32_t> range_names_ = std::vector<uint32_t>(trace_.texts.size());
  std::vector<uint32_t> kernel_names_ = range_names_;
};

// What no process that has events recorded.
std::vector<Interval> UnrecordedByAll(const Trace& trace, Interval window) {
  const auto has_windows = [](const Process& process) { return process.info.has_windows; };
  if (std::none_of(trace.processes.begin(), trace.processes.end(), has_windows)) return {};
  std::vector<bool> is_drawn(trace.processes.size());
  for (const Call& call : trace.calls) is_drawn[trace.threads[call.thread].process] = true;
  for (const Range& range : trace.ranges) is_drawn[trace.threads[range.thread].process] = true;
  for (const GpuWork& item : trace.work) is_drawn[trace.streams[item.stream].process] = true;
  std::vector<Interval> recorded;
  for (size_t i = 0; i < trace.processes.size(); ++i) {
    const Process& process = trace.processes[i];
    if (!is_drawn[i]) continue;
    if (!process.info.has_windows) return {};
    recorded.insert(recorded.end(), process.windows.begin(), process.windows.end());
  }
  return UnrecordedParts(
      {.info = {.has_windows = true}, .windows = IntervalSet(std::move(recorded)).intervals()},
      window);
}

// When a GPU worked, as far as it matters for these stretches.
IntervalSet BusyDuring(const Trace& trace, std::vector<Interval> stretches) {
  for (const Span& span : trace.spans) stretches.push_back(span.time);
  if (stretches.empty()) return {};
  const IntervalSet wanted(std::move(stretches));
  std::vector<Interval> times;
  size_t guess = 0;
  const auto add = [&](Interval time) {
    if (wanted.LengthIn({time.start_ns, time.end_ns + 1}, guess) > 0) AppendMerged(time, times);
  };
  for (const GpuWork& item : trace.work) {
    if (item.timing != Timing::kUntimed) add(item.time);
  }
  for (const Slice& slice : trace.slices) {
    if (IsOtherWork(trace, slice)) add(slice.time);
  }
  return IntervalSet(std::move(times));
}

}  // namespace

void ChooseFolds(const Trace& trace, Timeline& timeline) {
  const std::vector<Interval> unrecorded = UnrecordedByAll(trace, timeline.window);
  const IntervalSet gpu_busy = BusyDuring(trace, unrecorded);
  std::vector<Interval> profiler;
  std::vector<Interval> all;
  for (const Span& span : trace.spans) {
    const Interval time{std::max(span.time.start_ns, timeline.window.start_ns),
                        std::min(span.time.end_ns - span.kernel_ns, timeline.window.end_ns)};
    const bool may_fold =
        ProfilerSpanName(span.kind) != nullptr || span.kind == SpanKind::kCudaStartup;
    if (!may_fold || time.duration_ns() <= 0 || gpu_busy.LengthIn(time) > 0) continue;
    all.push_back(time);
    if (span.kind != SpanKind::kCudaStartup) profiler.push_back(time);
  }
  const int64_t in_spans_ns = IntervalSet(all).LengthBefore(timeline.window.end_ns);
  for (Interval gap : unrecorded) {
    // From the end of the GPU work that ran on into it.
    const std::vector<Interval>& busy = gpu_busy.intervals();
    const auto later = std::ranges::lower_bound(busy, gap.end_ns, {}, &Interval::start_ns);
    if (later != busy.begin()) gap.start_ns = std::max(gap.start_ns, std::prev(later)->end_ns);
    if (gap.duration_ns() > 0) all.push_back(gap);
  }
  const IntervalSet folds(std::move(all));
  const int64_t folded_ns = folds.LengthBefore(timeline.window.end_ns);
  const int64_t window_ns = timeline.window.duration_ns();
  if (static_cast<double>(folded_ns) < kShareWorthFolding * static_cast<double>(window_ns) ||
      folded_ns == window_ns) {
    return;
  }
  timeline.folds = folds;
  timeline.folded_profiler_ns =
      IntervalSet(std::move(profiler)).LengthBefore(timeline.window.end_ns);
  timeline.folded_startup_ns = in_spans_ns - timeline.folded_profiler_ns;
  timeline.folded_unrecorded_ns = folded_ns - in_spans_ns;
}

std::string FoldedText(const Timeline& timeline) {
  std::vector<std::string> folded;
  for (const auto& [ns, what] :
       {std::pair(timeline.folded_startup_ns, "CUDA start-up"),
        std::pair(timeline.folded_profiler_ns, "the profiler's own time"),
        std::pair(timeline.folded_unrecorded_ns, "time that was not recorded")}) {
    if (ns > 0) folded.push_back(DurationText(static_cast<double>(ns)) + " of " + what);
  }
  return Join(folded, " and ");
}

Timeline BuildTimeline(const Trace& trace, const TimelineOptions& options) {
  Timeline timeline{.window = HullOfEvents(trace)};
  for (const Interval time : options.must_show) {
    timeline.window = {std::min(timeline.window.start_ns, time.start_ns),
                       std::max(timeline.window.end_ns, time.end_ns)};
  }
  if (trace.window) {
    const bool has_end = trace.window->end_ns != INT64_MAX;
    timeline.window = {trace.window->start_ns,
                       has_end ? trace.window->end_ns : timeline.window.end_ns};
  }
  timeline.window.end_ns = std::max(timeline.window.end_ns, timeline.window.start_ns + 1);
  if (options.may_fold) ChooseFolds(trace, timeline);
  Builder(trace, options, timeline).Build();
  return timeline;
}

}  // namespace klt::viewer
