#include "viewer_cli/trace/counter_passes.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <span>

#include "viewer_cli/trace/event_runs.h"

namespace klt::viewer {
namespace {

// Of one process.
class Passes {
 public:
  void AddLaunch(int64_t submitted_ns, int64_t end_ns) {
    launches_.push_back({submitted_ns, end_ns});
  }

  // After the launches. Then each launch ends when all those up to it have.
  void SortLaunches() {
    std::sort(launches_.begin(), launches_.end(),
              [](Interval a, Interval b) { return a.start_ns < b.start_ns; });
    for (size_t i = 1; i < launches_.size(); ++i) {
      launches_[i].end_ns = std::max(launches_[i].end_ns, launches_[i - 1].end_ns);
    }
  }

  // In order. What lies between two steps would pass for idle time, with their kernels gone.
  void Add(const Span& pass) {
    const int64_t longest_ns = std::max(pass.time.duration_ns(), last_pass_ns_);
    last_pass_ns_ = pass.time.duration_ns();
    if (!spans_.empty()) {
      Interval& last = spans_.back().time;
      const Interval gap{last.end_ns, pass.time.start_ns};
      if (gap.duration_ns() <= 0 || (gap.duration_ns() <= longest_ns && !HasLaunchIn(gap))) {
        last.end_ns = std::max(last.end_ns, pass.time.end_ns);
        return;
      }
    }
    spans_.push_back(pass);
  }

  bool HasLaunchIn(Interval time) const {
    const auto next = FirstLaunchFrom(time.start_ns);
    return next != launches_.end() && next->start_ns < time.end_ns;
  }

  std::span<const Span> Touching(Interval time) const {
    const auto first = std::partition_point(spans_.begin(), spans_.end(), [&](const Span& each) {
      return each.time.end_ns <= time.start_ns;
    });
    return {first, std::partition_point(first, spans_.end(), [&](const Span& each) {
              return each.time.start_ns < time.end_ns;
            })};
  }

  // Kernels that were submitted before a pass may run on into it, and are the program's time.
  void StartAfterTracedKernels() {
    for (Span& span : spans_) {
      const auto next = FirstLaunchFrom(span.time.start_ns);
      if (next == launches_.begin()) continue;
      span.time.start_ns =
          std::clamp(std::prev(next)->end_ns, span.time.start_ns, span.time.end_ns);
    }
  }

  const std::vector<Span>& spans() const { return spans_; }

 private:
  std::vector<Interval>::const_iterator FirstLaunchFrom(int64_t time_ns) const {
    return std::partition_point(launches_.begin(), launches_.end(),
                                [&](Interval each) { return each.start_ns < time_ns; });
  }

  std::vector<Interval> launches_;
  std::vector<Span> spans_;
  int64_t last_pass_ns_ = 0;
};

bool IsTracedKernel(const GpuWork& item) {
  return item.is_kernel && item.timing != Timing::kUntimed;
}

// When each call that launched traced kernels returned. It may have begun in the last pass.
absl::flat_hash_map<CallKey, int64_t> LaunchTimes(const Trace& trace) {
  absl::flat_hash_map<CallKey, int64_t> times;
  for (const GpuWork& item : trace.work) {
    if (IsTracedKernel(item)) times.try_emplace(trace.KeyOf(item), item.time.start_ns);
  }
  for (const Call& call : trace.calls) {
    const auto found = times.find(trace.KeyOf(call));
    if (found != times.end()) found->second = std::min(found->second, call.time.end_ns);
  }
  return times;
}

void TrimCallsAndTheirWork(const std::vector<Passes>& passes,
                           const absl::flat_hash_map<CallKey, int64_t>& launches, Trace& trace) {
  const auto is_inside = [&](CallKey key, Interval time) {
    return !passes[key.first].Touching(time).empty() && !launches.contains(key);
  };
  absl::flat_hash_set<CallKey> kept;
  absl::flat_hash_set<CallKey> dropped;
  Revise(trace.calls, [&](const Call& call) {
    const bool drops = is_inside(trace.KeyOf(call), call.time);
    if (!launches.contains(trace.KeyOf(call))) (drops ? dropped : kept).insert(trace.KeyOf(call));
    return !drops;
  });
  Revise(trace.work, [&](const GpuWork& item) {
    const CallKey key = trace.KeyOf(item);
    const bool drops = dropped.contains(key) || (!kept.contains(key) && is_inside(key, item.time));
    uint64_t& untimed = trace.processes[key.first].counts.untimed;
    if (drops && item.timing == Timing::kUntimed && untimed > 0) --untimed;  // It is not missed.
    return !drops;
  });
  Revise(trace.slices, [&](const Slice& slice) { return !dropped.contains(trace.KeyOf(slice)); });
  Revise(trace.syncs, [&](const Sync& sync) {
    return !dropped.contains(trace.KeyOf(sync)) && !is_inside(trace.KeyOf(sync), sync.time);
  });
}

void TrimRanges(const std::vector<Passes>& passes, Trace& trace) {
  Revise(trace.ranges, [&](Range& range) {
    const Passes& own = passes[trace.threads[range.thread].process];
    const std::span<const Span> touching = own.Touching(range.time);
    if (touching.empty()) return true;
    if (!own.HasLaunchIn(range.time)) return false;
    // A pass that ends inside a range is taken out of it as the profiler's time.
    const Interval last = touching.back().time;
    if (last.end_ns > range.time.end_ns) {
      range.time.end_ns = std::max(last.start_ns, range.time.start_ns);
    }
    range.is_cut = true;
    return true;
  });
}

}  // namespace

void LeaveOutCounterPasses(Trace& trace) {
  const auto is_pass = [](const Span& span) { return span.kind == SpanKind::kCounterPasses; };
  if (std::none_of(trace.spans.begin(), trace.spans.end(), is_pass)) return;
  const absl::flat_hash_map<CallKey, int64_t> launches = LaunchTimes(trace);
  std::vector<Passes> passes(trace.processes.size());
  for (const GpuWork& item : trace.work) {
    if (!IsTracedKernel(item)) continue;
    const CallKey key = trace.KeyOf(item);
    passes[key.first].AddLaunch(launches.at(key), item.time.end_ns);
  }
  for (Passes& each : passes) each.SortLaunches();
  for (const Span& span : trace.spans) {
    if (is_pass(span)) passes[trace.threads[span.thread].process].Add(span);
  }
  TrimCallsAndTheirWork(passes, launches, trace);
  TrimRanges(passes, trace);
  std::erase_if(trace.spans, is_pass);
  for (Passes& each : passes) {
    each.StartAfterTracedKernels();
    trace.spans.insert(trace.spans.end(), each.spans().begin(), each.spans().end());
  }
  SortByStart(trace.spans);
}

void LeaveOutSlicesOfCounting(Trace& trace) {
  std::vector<int64_t> counting_until_ns(trace.processes.size(), INT64_MIN);
  auto span = trace.spans.begin();
  Revise(trace.slices, [&](const Slice& slice) {
    for (; span != trace.spans.end() && span->time.start_ns <= slice.time.start_ns; ++span) {
      if (span->kind != SpanKind::kKernelReplay && span->kind != SpanKind::kCounterPasses) continue;
      int64_t& until_ns = counting_until_ns[trace.KeyOf(*span).first];
      until_ns = std::max(until_ns, span->time.end_ns);
    }
    return slice.correlation != 0 ||
           slice.time.start_ns >= counting_until_ns[trace.KeyOf(slice).first];
  });
}

}  // namespace klt::viewer
