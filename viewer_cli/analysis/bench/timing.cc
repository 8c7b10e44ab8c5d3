#include "viewer_cli/analysis/bench/timing.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>
#include <set>

#include "proto/conventions.h"
#include "proto/notices.h"
#include "viewer_cli/analysis/occupancy/occupancy.h"
#include "viewer_cli/analysis/sections/profiled_launch.h"
#include "viewer_cli/model/intervals.h"
#include "viewer_cli/model/python_lines.h"
#include "viewer_cli/model/statistics.h"
#include "viewer_cli/model/triton.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/trace/sort_events.h"

namespace klt::viewer::bench {
namespace {

using comparison::KernelRuns;

struct Call {
  Interval time{};
  std::vector<uint32_t> work{};
  bool is_compiling = false;
  bool has_untimed_work = false;
};

// The GPU is idle as a range begins and ends, so any thread's submission within it is the call's.
std::vector<Call> FindCalls(const Model& trace, std::string_view name) {
  std::vector<Call> calls;
  for (const Range& range : trace.ranges) {
    if (trace.texts[range.name] == name && trace.texts[range.domain] == bench_names::kDomain) {
      calls.push_back({range.time});
    }
  }
  for (const GpuWork& item : trace.work) {
    const uint32_t submission = trace.links().CallOf(item.id);
    const int64_t time_ns =
        submission != kNoEvent ? trace.calls[submission].time.start_ns : item.time.start_ns;
    const auto call = std::ranges::lower_bound(calls, time_ns, {},
                                               [](const Call& each) { return each.time.end_ns; });
    if (call == calls.end() || time_ns < call->time.start_ns) continue;
    call->work.push_back(item.id);
    call->is_compiling |= trace.python().SiteOf(PythonStackOf(trace, item)).is_compiling;
    call->has_untimed_work |= item.timing != viewer::Timing::kTraced;
  }
  return calls;
}

// Warm-up ends with the first call that has the work of most calls. Without such work it is
// unknown.
size_t CountWarmUpCalls(const Trace& trace, const std::vector<Call>& calls) {
  std::map<std::vector<uint32_t>, std::vector<size_t>> by_kernels;
  for (size_t i = 0; i < calls.size(); ++i) {
    std::vector<uint32_t> kernels;
    for (const uint32_t id : calls[i].work) {
      kernels.push_back(trace.work[id].is_kernel ? trace.work[id].detail : UINT32_MAX);
    }
    std::ranges::sort(kernels);
    by_kernels[std::move(kernels)].push_back(i);
  }
  for (const auto& [kernels, alike] : by_kernels) {
    if (2 * alike.size() > calls.size() && !kernels.empty()) return alike.front();
  }
  return 0;
}

class WorkSums {
 public:
  explicit WorkSums(const Model& trace) : trace_(trace), triton_(trace) {}

  void Add(const GpuWork& item) {
    const uint32_t config = triton_.Of(item).config;
    const uint32_t kind =
        item.is_kernel ? item.detail : static_cast<uint32_t>(trace_.transfers[item.detail].kind);
    const auto [entry, is_new] = places_.try_emplace({item.is_kernel, kind, config}, sums_.size());
    if (is_new) {
      sums_.push_back(item.is_kernel
                          ? KernelRuns{.symbol = trace_.KernelName(kind),
                                       .shape = trace_.kernels[kind].shape,
                                       .config = trace_.texts[config]}
                          : KernelRuns{.symbol = OperationName(static_cast<TransferKind>(kind))});
    }
    KernelRuns& sum = sums_[entry->second];
    ++sum.launches;
    sum.traced_ns.push_back(static_cast<double>(item.time.duration_ns()));
    sum.total_ns += sum.traced_ns.back();
  }

  std::vector<KernelRuns> CostliestFirst() && {
    SortLargestFirst(sums_, [](const KernelRuns& sum) { return sum.total_ns; });
    return std::move(sums_);
  }

 private:
  const Model& trace_;
  const TritonLaunches triton_;
  std::map<std::tuple<bool, uint32_t, uint32_t>, size_t> places_;
  std::vector<KernelRuns> sums_;
};

// The timer rounds to its ticks, and a median of such values could only move by whole ticks. So
// each is put somewhere in its tick, evenly and the same way each time. Two functions need
// unrelated places, or the differences between their calls would be whole ticks again.
double WithinTick(double ns, double tick_ns, size_t index, std::string_view range) {
  const double stride = range == bench_names::kFirst ? std::numbers::phi : std::numbers::sqrt2;
  const double offset = std::fmod(0.5 + static_cast<double>(index) * stride, 1) - 0.5;
  return std::max(ns + offset * tick_ns, 1.0);
}

size_t CountStreams(const Trace& trace, const std::vector<Call>& calls) {
  std::set<StreamKey> streams;  // Each round is a recording, with indices of its own.
  for (const Call& call : calls) {
    for (const uint32_t id : call.work) streams.insert(trace.streams[trace.work[id].stream].key);
  }
  return streams.size();
}

bool IsSameKernel(const KernelRuns& kernel, const std::string& symbol, const LaunchShape& shape) {
  const auto fields = [](const LaunchShape& of) {
    return std::tie(of.grid, of.block, of.registers_per_thread, of.dynamic_shared_bytes);
  };
  return kernel.symbol == symbol && fields(kernel.shape) == fields(shape);
}

// Returns whether any kernel has a verdict.
bool NoteMissingCounters(const Model& counted, Timing& timing) {
  size_t judged = 0;
  size_t missing = 0;
  for (size_t i = 0; i < timing.summaries.size(); ++i) {
    if (SizeOf(timing.work.kernels[i].shape.block) == 0) continue;  // A copy or a memset.
    ++(timing.summaries[i].verdict ? judged : missing);
  }
  if (judged > 0 && missing == 0) return true;
  std::string note = judged == 0 ? "No counters were taken, so there are only times."
                                 : CountOf(missing, "kernel has", "kernels have") + " no verdict.";
  if (timing.streams > 1) {
    note +=
        " On several streams, a kernel could wait for later work, which counters would hold back. "
        "Time each stream's part by itself to get them all.";
  }
  for (const Notice& notice : counted.processes.front().notices) {
    const bool is_explained = timing.streams > 1 && (notice.code == notice::kNoCheckpoint ||
                                                     notice.code == notice::kPartOfSetMissing);
    if (!is_explained) note += " While recording: " + notice.message;
  }
  timing.notes.push_back(std::move(note));
  return judged > 0;
}

}  // namespace

bool Timing::is_tight() const {
  const double reach = std::max(interval.high - 1, 1 - interval.low);
  return reach <= kTightShare || reach * median_ns <= kTightNs;
}

double Timing::LaunchesInCall(const KernelRuns& kernel) const {
  return static_cast<double>(kernel.launches) / static_cast<double>(calls);
}

double Timing::TimeInCallNs(const KernelRuns& kernel) const {
  if (work.kernels.size() == 1 && kernel.launches == calls) return median_ns;
  return Median(kernel.traced_ns).value_or(0) * LaunchesInCall(kernel);
}

absl::StatusOr<Timing> TimeCalls(const Model& trace, std::string_view range) {
  const std::vector<Call> calls = FindCalls(trace, range);
  const size_t warm_up = CountWarmUpCalls(trace, calls);
  const double tick_ns = comparison::CaptureOf(trace, 0).tick_ns;
  Timing timing{.calls_ns = std::vector<std::optional<double>>(calls.size()),
                .streams = CountStreams(trace, calls)};
  WorkSums sums(trace);
  std::vector<double> durations_ns;
  for (size_t i = warm_up; i < calls.size(); ++i) {
    if (calls[i].work.empty() || calls[i].is_compiling || calls[i].has_untimed_work) continue;
    std::vector<Interval> times;
    for (const uint32_t id : calls[i].work) {
      times.push_back(trace.work[id].time);
      sums.Add(trace.work[id]);
    }
    const auto busy_ns = static_cast<double>(IntervalSet(std::move(times)).length());
    timing.calls_ns[i] = durations_ns.emplace_back(WithinTick(busy_ns, tick_ns, i, range));
  }
  timing.calls = durations_ns.size();
  if (timing.calls < comparison::kFewestLaunches) {
    return absl::NotFoundError(
        std::ranges::any_of(calls, &Call::is_compiling)
            ? "the function compiles or autotunes in nearly every call. Keep its shapes and "
              "constants fixed, and compile it outside."
        : std::ranges::any_of(calls, &Call::has_untimed_work)
            ? "CUPTI could not time the function's work. `kernelight doctor` checks this machine."
            : "the function gave the GPU no work in nearly every call. Check that its tensors are "
              "on the GPU, and that it calls the kernel instead of returning it.");
  }
  if (timing.calls < calls.size()) {
    timing.notes.push_back(
        absl::StrCat("Left out: ", CountOf(calls.size() - timing.calls, "call", "calls"),
                     " that warmed up, compiled, gave the GPU no work or could not be timed."));
  }
  const double mean_ns = std::accumulate(durations_ns.begin(), durations_ns.end(), 0.0) /
                         static_cast<double>(timing.calls);
  const comparison::Sample sample(std::move(durations_ns));
  timing.median_ns = sample.median_ns();
  timing.interval = IntervalOf(sample, {.z = comparison::CriticalValue(1)});
  timing.work.kernels = std::move(sums).CostliestFirst();
  timing.summaries.resize(timing.work.kernels.size());
  const auto is_in_some_calls = [&](const KernelRuns& kernel) {
    return kernel.launches % timing.calls != 0;
  };
  if (std::ranges::any_of(timing.work.kernels, is_in_some_calls)) {
    timing.notes.push_back(
        absl::StrCat("The calls differ in their work, which a median hides. Their mean is ",
                     DurationText(mean_ns), "."));
  }
  return timing;
}

absl::Status AddCounters(const Model& counted, Timing& timing) {
  std::vector<KernelRuns>& kernels = timing.work.kernels;
  const auto find = [&](const std::string& symbol, const LaunchShape& shape) {
    return std::ranges::find_if(
        kernels, [&](const KernelRuns& kernel) { return IsSameKernel(kernel, symbol, shape); });
  };
  LaunchReader reader(counted);
  for (const Counters& launch : counted.counters) {
    const auto kernel =
        find(counted.KernelName(launch.kernel), counted.kernels[launch.kernel].shape);
    if (kernel == kernels.end() || launch.values.empty()) continue;
    timing.summaries[kernel - kernels.begin()] = Summarise(reader.Read(launch).values, launch);
  }
  for (KernelRuns& profiled : comparison::CaptureOf(counted, 0).kernels) {
    const auto kernel = find(profiled.symbol, profiled.shape);
    if (kernel != kernels.end()) kernel->counters = std::move(profiled.counters);
  }
  if (!NoteMissingCounters(counted, timing)) return absl::OkStatus();
  // Asked for by name, a kernel is judged whatever its share of the time.
  absl::StatusOr<diagnosis::Diagnosis> diagnosis =
      diagnosis::Diagnose(counted, {.kernel = "regex:."});
  if (!diagnosis.ok()) return diagnosis.status();
  for (diagnosis::Finding& finding : diagnosis->findings) {
    if (finding.kernel && find(*finding.kernel, finding.shape) != kernels.end()) {
      timing.findings.push_back(std::move(finding));
    }
  }
  for (const Counters& launch : counted.counters) {
    if (!launch.instructions.empty()) return absl::OkStatus();
  }
  timing.notes.emplace_back("Most findings, and their lines, need counters=\"full\".");
  return absl::OkStatus();
}

}  // namespace klt::viewer::bench
