// What a rank spends its time on while it does not communicate: its kernels and copies, and
// whatever its CPU does while its GPU is idle.
#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <map>

#include "proto/slice_kinds.h"
#include "viewer_cli/analysis/diagnosis/job/facts.h"
#include "viewer_cli/analysis/diagnosis/rules.h"
#include "viewer_cli/analysis/diagnosis/script/stack_traits.h"
#include "viewer_cli/model/python_lines.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/trace/operator_name.h"

namespace klt::viewer::diagnosis {
namespace {

constexpr size_t kMostCosts = 48;

IntervalSet SpanOf(const Lane& lane) {
  std::optional<Interval> span;
  for (const Item& item : lane.communicates ? lane.items : EventList<Item>()) {
    if (item.activity != Activity::kCommunication || !lane.Counts(item)) continue;
    span = {span ? span->start_ns : item.time.end_ns, item.time.end_ns};
  }
  return span && span->duration_ns() > 0 ? Intersection(lane.wall, IntervalSet({*span}))
                                         : lane.wall;
}

class Tally {
 public:
  Tally(const Model& model, const std::vector<uint32_t>& traits, const Lane& lane)
      : model_(model), traits_(traits), lane_(lane), span_(SpanOf(lane)) {}

  void AddWork() {
    absl::flat_hash_map<std::tuple<bool, uint32_t, uint32_t>, int64_t> by_launch;
    size_t guess = 0;
    for (const Item& item : lane_.items) {
      if (item.activity == Activity::kCommunication) continue;
      const uint32_t what = item.is_kernel()
                                ? model_.kernels[item.detail].name
                                : static_cast<uint32_t>(model_.transfers[item.detail].kind);
      by_launch[{item.is_kernel(), what, LineOfItem(item)}] += span_.LengthIn(item.time, guess);
    }
    for (const auto& [key, ns] : by_launch) {
      const auto [is_kernel, what, frame] = key;
      Add(is_kernel ? Cost::Kind::kKernel : Cost::Kind::kCopy,
          is_kernel ? model_.texts[what] : OperationName(static_cast<TransferKind>(what)), frame,
          ns);
    }
  }

  void AddGaps(const HostCalls& calls) {
    int64_t short_ns = 0;
    size_t guess = 0;
    for (const Gap& gap : lane_.gaps) {
      const int64_t ns =
          std::min(gap.host_ns() + gap.allocation_ns, span_.LengthIn(gap.time, guess));
      if (ns > kLongCpuNs && lane_.EndsInItem(gap)) {
        stalls_.push_back({gap.time, lane_.items[gap.next], ns});
      } else {
        short_ns += ns;
      }
    }
    Add(Cost::Kind::kHost, "launches work in short pieces", 0, short_ns);
    AddSamples();
    FindRanges(calls);
    for (const Stall& stall : stalls_) {
      std::string range = stall.range != kNoEvent
                              ? WithoutNumbers(RangeName(model_, model_.ranges[stall.range]))
                              : "";
      if (range.starts_with(kProfilerStep)) range.clear();  // It holds everything.
      const bool loads = range.find("enumerate(DataLoader)") != std::string::npos;
      // Without samples, the nearest line that is known is that of the next launch.
      const uint32_t line = LineOfItem(stall.next);
      const std::string what = loads            ? ""
                               : !range.empty() ? "is in the range '" + range + "'"
                               : line != 0      ? "works"
                                                : "works between two launches";
      Add(loads ? Cost::Kind::kLoader : Cost::Kind::kHost,
          line != 0 ? what + " before the launch" : what, line, stall.ns);
    }
  }

  Costs Finish(PythonSources& sources) const {
    Costs costs{.span_ns = span_.length()};
    std::vector<std::pair<const Key*, Sum>> all;
    for (const auto& [key, sum] : sums_) {
      (std::get<0>(key) <= Cost::Kind::kCopy ? costs.gpu_ns : costs.host_ns) += sum.ns;
      all.emplace_back(&key, sum);
    }
    std::ranges::stable_sort(all, std::greater(), [](const auto& each) { return each.second.ns; });
    if (all.size() > kMostCosts) costs.most_of_rest_ns = all[kMostCosts].second.ns;
    for (const auto& [key, sum] : std::span(all).first(std::min(all.size(), kMostCosts))) {
      costs.largest.push_back({std::get<0>(*key), std::get<1>(*key),
                               ranks::LineOf(model_, sum.frame, sources), sum.ns});
    }
    return costs;
  }

 private:
  using Key = std::tuple<Cost::Kind, std::string, std::string_view, uint32_t>;
  struct Sum {
    uint32_t frame = 0;
    int64_t ns = 0;
  };
  struct Stall {
    Interval time{};
    Item next{};
    int64_t ns = 0;  // That nothing has explained yet.
    uint32_t range = kNoEvent;
  };

  uint32_t LineOfItem(const Item& item) const {
    if (model_.python().empty()) return 0;
    return model_.python().SiteOf(PythonStackOf(model_, model_.work[item.work])).line();
  }

  void Add(Cost::Kind kind, std::string what, uint32_t frame, int64_t ns) {
    if (ns <= 0) return;
    const PythonFrame& line = model_.python_frames[frame];
    Sum& sum = sums_[{kind, std::move(what), model_.texts[line.file], line.line}];
    sum = {frame, sum.ns + ns};
  }

  // Those that the time touches.
  std::span<Stall> StallsIn(Interval time) {
    const auto first = std::ranges::partition_point(
        stalls_, [&](const Stall& each) { return each.time.end_ns <= time.start_ns; });
    return {first, std::partition_point(first, stalls_.end(), [&](const Stall& each) {
              return each.time.start_ns < time.end_ns;
            })};
  }

  static int64_t Overlap(Interval a, Interval b) {
    return std::min(a.end_ns, b.end_ns) - std::max(a.start_ns, b.start_ns);
  }

  // Of the thread that launches next, and of the main thread while that one has nothing to do.
  void AddSamples() {
    for (const bool is_of_main : {false, true}) {
      for (const Slice& slice : model_.slices) {
        const Track& track = model_.tracks[slice.track];
        if (track.process != lane_.process || slice.python_stack == 0 ||
            model_.texts[track.kind] != slice::kThreadState) {
          continue;
        }
        const Thread& thread = model_.threads[track.thread];
        for (Stall& stall : StallsIn(slice.time)) {
          const bool is_next = stall.next.thread == track.thread;
          if (is_of_main ? is_next || thread.id != model_.PidOf(thread) : !is_next) continue;
          const int64_t ns = std::min(stall.ns, Overlap(stall.time, slice.time));
          stall.ns -= ns;
          const bool loads = (traits_[slice.python_stack] & kLoadsData) != 0;
          const uint32_t line =
              loads ? LoaderLineOf(slice.python_stack) : PythonLineOf(model_, slice);
          Add(loads ? Cost::Kind::kLoader : Cost::Kind::kHost,
              loads ? "" : "is " + model_.texts[slice.name], line, ns);
        }
      }
    }
  }

  // The line that asks for the batch, rather than one of the data set's.
  uint32_t LoaderLineOf(uint32_t stack) const {
    while ((traits_[stack] & kLoadsData) != 0) stack = model_.python_frames[stack].caller;
    return model_.python().SiteOf(stack).line();
  }

  // The innermost that covers most of a stall.
  void FindRanges(const HostCalls& calls) {
    for (const uint32_t id : calls.LongRangesOf(lane_.process)) {
      const Range range = model_.ranges[id];
      for (Stall& stall : StallsIn(range.time)) {
        if (2 * Overlap(stall.time, range.time) > stall.time.duration_ns()) stall.range = id;
      }
    }
  }

  const Model& model_;
  const std::vector<uint32_t>& traits_;
  const Lane& lane_;
  const IntervalSet span_;
  std::vector<Stall> stalls_;
  std::map<Key, Sum> sums_;
};

}  // namespace

std::vector<Costs> FindCosts(const Model& model, const HostCalls& calls,
                             std::span<const Lane> lanes) {
  const std::vector<uint32_t> traits = FindTraits(model);
  PythonSources sources(model);
  std::vector<Costs> all;
  for (const Lane& lane : lanes) {
    Tally tally(model, traits, lane);
    tally.AddWork();
    tally.AddGaps(calls);
    all.push_back(tally.Finish(sources));
  }
  return all;
}

}  // namespace klt::viewer::diagnosis
