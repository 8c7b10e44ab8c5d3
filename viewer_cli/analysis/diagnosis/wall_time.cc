#include "viewer_cli/analysis/diagnosis/wall_time.h"

#include "viewer_cli/model/steps.h"

namespace klt::viewer::diagnosis {
namespace {

// While a graph is captured, calls submit work and nothing runs. So an instance with such calls
// counts only through its work, and these are the others.
std::vector<IntervalSet> InstancesThatSubmitNothing(const NamedRange& range, const Model& trace,
                                                    const CallRoles& roles) {
  std::vector<std::vector<Interval>> submitting(range.times.size());
  for (const Call& call : trace.calls.WithAllSelected()) {
    const Role role = roles.Of(call);
    if (role != Role::kLaunch && role != Role::kCopy) continue;
    const uint32_t process = trace.KeyOf(call).first;
    if (const Interval* instance = range.times[process].StretchAt(call.time.start_ns))
      AppendMerged(*instance, submitting[process]);
  }
  std::vector<IntervalSet> others(range.times.size());
  for (size_t i = 0; i < others.size(); ++i) {
    if (trace.processes[i].counts.calls == 0) continue;
    others[i] = Difference(range.times[i], IntervalSet(std::move(submitting[i])));
  }
  return others;
}

IntervalSet Recorded(const Process& process, const Lane& lane) {
  std::vector<Interval> windows = process.windows;
  size_t later = 0;
  for (const Item& item : lane.items) {
    later = FirstWhereNotNear(later, windows.size(), [&](size_t i) {
      return windows[i].start_ns <= item.call_time.start_ns;
    });
    if (later > 0)
      windows[later - 1].end_ns = std::max(windows[later - 1].end_ns, item.time.end_ns);
  }
  return IntervalSet(std::move(windows));
}

// Each instance until its work has ended, and the graph nodes that were captured in the range, but
// not while the GPU was busy with other work.
IntervalSet TimeOfRange(const Focus& focus, const Lane& lane) {
  const IntervalSet& instances = focus.range->times[lane.process];
  std::vector<Interval> times = focus.counted_without_work[lane.process].intervals();
  std::vector<Interval> own;
  std::vector<Interval> others;
  int64_t busy_until_ns = INT64_MIN;
  for (const Item& item : lane.items) {
    const int64_t submitted_ns = item.call_time.start_ns;
    const Interval with_latency{std::min(item.time.start_ns, std::max(busy_until_ns, submitted_ns)),
                                item.time.end_ns};
    busy_until_ns = std::max(busy_until_ns, item.time.end_ns);
    const Interval* instance = instances.StretchAt(submitted_ns);
    if (!focus.work_in_range.Has(item.work) && (item.has_call() || instance == nullptr)) {
      AppendMerged(with_latency, others);
      continue;
    }
    AppendMerged(item.time, own);
    AppendMerged(instance == nullptr
                     ? with_latency
                     : Interval{instance->start_ns, std::max(instance->end_ns, item.time.end_ns)},
                 times);
  }
  const IntervalSet all(std::move(times));
  std::erase_if(others, [&](Interval time) { return all.LengthIn(time) == 0; });
  return Difference(all, Difference(IntervalSet(std::move(others)), IntervalSet(std::move(own))));
}

// The CPU may be steps ahead of the GPU, so each has a span of its own.
struct KernelSpans {
  Interval time{};
  Interval cpu{};
};

// From the first launch of such a kernel to the end of the last. In a loop, a part of a step would
// give the kernel too large a share, so this is in whole steps.
KernelSpans SpansOfKernels(const std::vector<bool>& kernels, const Steps& steps, const Lane& lane) {
  std::optional<Item> first;
  Item last;
  for (const Item& item : lane.items) {
    if (!item.is_kernel() || !kernels[item.detail]) continue;
    if (!first) first = last = item;
    if (item.time.end_ns > last.time.end_ns) last = item;
  }
  if (!first) return {};
  const Interval launches{std::min(first->call_time.start_ns, first->time.start_ns),
                          last.time.end_ns};
  KernelSpans spans{launches, launches};
  for (const Loop& loop : steps.AllOf(lane.process)) {
    if (const auto i = loop.StepAt(first->call_time.start_ns)) {
      spans.time.start_ns = std::min(first->time.start_ns, loop.steps[*i].time.start_ns);
      spans.cpu.start_ns = loop.steps[*i].cpu.start_ns;
    }
    if (const auto i = loop.StepAt(last.call_time.start_ns)) {
      spans.time.end_ns = std::max(last.time.end_ns, loop.steps[*i].time.end_ns);
      spans.cpu.end_ns = loop.steps[*i].cpu.end_ns;
    }
  }
  return spans;
}

// "step/3", where graph nodes were captured in some range "step".
bool IsInstanceOfCaptured(const std::string& wanted, const Model& trace) {
  const size_t slash = wanted.rfind('/');
  if (slash == std::string::npos || trace.scopes.size() == 1) return false;
  const absl::StatusOr<NamedRange> all = FindRange(trace, {.range = wanted.substr(0, slash)});
  return all.ok() && all->was_captured;
}

}  // namespace

absl::StatusOr<Focus> FindFocus(const Model& trace, const CallRoles& roles, const Filter& filter) {
  Focus focus;
  if (filter.HasRange()) {
    absl::StatusOr<NamedRange> range = FindRange(trace, filter);
    if (!range.ok()) return range.status();
    focus.work_in_range = WorkIn(*range, trace);
    focus.is_one_capture = !range->was_captured && IsInstanceOfCaptured(filter.range, trace);
    focus.counted_without_work = range->was_captured || focus.is_one_capture
                                     ? InstancesThatSubmitNothing(*range, trace, roles)
                                     : range->times;
    focus.range = *std::move(range);
  }
  if (!filter.kernel.empty()) {
    absl::StatusOr<std::vector<bool>> kernels = FindKernels(trace, filter.kernel);
    if (!kernels.ok()) return kernels.status();
    focus.kernels = *std::move(kernels);
  }
  return focus;
}

void FindWallTime(const Model& trace, const Focus& focus, const ProfilerTime& profiler,
                  Lane& lane) {
  lane.span = IntervalSet({{0, INT64_MAX}});
  if (trace.window) lane.span = Intersection(lane.span, IntervalSet({*trace.window}));
  const IntervalSet recorded =
      Difference(Recorded(trace.processes[lane.process], lane), profiler.PausesOf(lane.process));
  lane.wall = lane.host_wall = Intersection(recorded, lane.span);
  if (!focus.kernels.empty()) {
    const KernelSpans spans = SpansOfKernels(focus.kernels, trace.steps(), lane);
    lane.span = Intersection(lane.span, IntervalSet({spans.time}));
    lane.wall = Intersection(lane.wall, lane.span);
    lane.host_wall = Intersection(lane.host_wall, IntervalSet({spans.cpu}));
  }
  if (focus.range) {
    lane.is_of_range = true;
    lane.wall = Intersection(lane.wall, TimeOfRange(focus, lane));
    lane.host_wall = Intersection(lane.host_wall, focus.range->times[lane.process]);
  }
}

}  // namespace klt::viewer::diagnosis
