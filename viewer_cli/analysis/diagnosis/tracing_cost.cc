#include "viewer_cli/analysis/diagnosis/tracing_cost.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/options/record_options.h"
#include "viewer_cli/model/statistics.h"
#include "viewer_cli/trace/operator_name.h"

namespace klt::viewer::diagnosis {
namespace {

// A framework's own code pushes CUPTI's out of the caches between two launches.
constexpr int64_t kNativeCallNs = 1'200;
constexpr int64_t kFrameworkCallNs = 3'000;
constexpr int64_t kPythonStackNs = 1'500;
// Those two were measured where a traced launch took this long, and grow with it on a slower CPU.
constexpr double kLaunchNs = 5'000;

// Nearly all of a range's cost is PyTorch's, which formats a name for each call of an operator.
// Most operators that call another do little before, so the time between the starts of the two is
// the greater part of what the inner range costs.
constexpr double kWholeOverStart = 1.45;
constexpr double kUsualLetterNs = 35;  // For a trace with too few ranges to tell.
// Untraced, a graph starts after this long whatever its size. Traced, the launch first prepares a
// record for each node.
constexpr int64_t kGraphLaunchNs = 10'000;
constexpr int64_t kMostNodeNs = 10'000;
constexpr int64_t kNodeGapNs = 250;
constexpr int64_t kMostNodeGapNs = 500;

// How much slower the CPU was than the one that was measured.
double SlownessOf(const Lane& lane) {
  constexpr size_t kMostLaunches = 1000;
  constexpr int64_t kLongestLaunchNs = 20'000;  // A longer one has waited for room in the queue.
  std::vector<double> times_ns;
  for (size_t id = 0; id < lane.items.count(); id += 1 + lane.items.count() / kMostLaunches) {
    const Item item = lane.items[id];
    if (item.is_kernel() && item.has_call() && !item.is_of_graph &&
        item.call_time.duration_ns() < kLongestLaunchNs) {
      times_ns.push_back(static_cast<double>(item.call_time.duration_ns()));
    }
  }
  return std::clamp(Median(std::move(times_ns)).value_or(kLaunchNs) / kLaunchNs, 0.5, 2.0);
}

// 0 for a range that is not of emit_nvtx.
size_t LettersOf(std::string_view name) {
  return WithoutCallSuffix(name).size() < name.size() ? name.size() : 0;
}

}  // namespace

TracingCost::TracingCost(const Trace& trace, const Lane& lane)
    : lane_(lane),
      samples_graphs_(
          OptionsAsGiven(trace.processes[lane.process].info.options).trace.graph_sample_period >
          0) {
  if (!trace.processes[lane.process].info.producer.starts_with("kernelight ")) return;
  const int64_t stack_ns = trace.python_frames.size() > 1 ? kPythonStackNs : 0;
  if (!lane.framework.is_known()) {
    call_ns_ = kNativeCallNs + stack_ns;
    return;
  }
  const double slowness = SlownessOf(lane);
  call_ns_ = std::llround(slowness * static_cast<double>(kFrameworkCallNs + stack_ns));
  if (lane.framework.kind == Framework::kPyTorch) FindRanges(trace, slowness);
}

void TracingCost::FindRanges(const Trace& trace, double slowness) {
  constexpr size_t kFewestPairs = 20;
  constexpr size_t kMostPairs = 100'000;
  std::vector<double> letter_ns;
  std::vector<Interval> last_of_thread(trace.threads.size());
  int64_t letters = 0;
  for (const Range& range : trace.ranges) {
    const Thread& thread = trace.threads[range.thread];
    if (thread.process != lane_.process || thread.launch_calls == 0) continue;
    const auto own_letters = static_cast<int64_t>(LettersOf(trace.texts[range.name]));
    if (own_letters == 0) continue;
    ranges_.push_back({range.time.start_ns, letters});
    letters += own_letters;
    const Interval last = std::exchange(last_of_thread[range.thread], range.time);
    if (range.time.start_ns < last.end_ns && letter_ns.size() < kMostPairs) {
      letter_ns.push_back(1.0 * (range.time.start_ns - last.start_ns) / own_letters);
    }
  }
  if (ranges_.empty()) return;
  const double rate = letter_ns.size() >= kFewestPairs ? kWholeOverStart * *Median(letter_ns)
                                                       : slowness * kUsualLetterNs;
  for (RangeStart& each : ranges_) each.cost_before_ns = std::llround(rate * each.cost_before_ns);
  const int64_t cost_ns = std::llround(rate * letters);
  ranges_.push_back({INT64_MAX, cost_ns});
  ranges_of_item_ns_ = cost_ns / std::max<int64_t>(static_cast<int64_t>(lane_.items.count()), 1);
}

int64_t TracingCost::OfRangesIn(Interval time) const {
  if (ranges_.empty() || time.end_ns <= time.start_ns) return 0;
  const auto cost_before = [&](int64_t time_ns) {
    return std::ranges::lower_bound(ranges_, time_ns, {}, &RangeStart::time_ns)->cost_before_ns;
  };
  // On a faster CPU than the one that was measured, the operators still take some of the time.
  return std::min(cost_before(time.end_ns) - cost_before(time.start_ns),
                  time.duration_ns() * 4 / 5);
}

int64_t TracingCost::OfGraphLaunch(const Item& first) const {
  size_t end = first.id + 1;
  while (end < lane_.items.count() && lane_.items[end].call == first.call) ++end;
  const auto further_nodes = static_cast<int64_t>(end - first.id - 1);
  return call_ns_ + std::clamp<int64_t>(first.call_time.duration_ns() - kGraphLaunchNs, 0,
                                        further_nodes * kMostNodeNs);
}

int64_t TracingCost::BetweenNodes(int64_t gap_ns) const {
  if (samples_graphs_) return 0;
  return std::clamp<int64_t>(gap_ns - kNodeGapNs, 0, kMostNodeGapNs);
}

}  // namespace klt::viewer::diagnosis
