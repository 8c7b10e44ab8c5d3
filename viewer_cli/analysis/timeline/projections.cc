#include "viewer_cli/analysis/timeline/projections.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <map>

#include "viewer_cli/analysis/flame/idle_time.h"
#include "viewer_cli/model/python_lines.h"
#include "viewer_cli/model/range_owners.h"
#include "viewer_cli/model/steps.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/trace/operator_name.h"

namespace klt::viewer {
namespace {

constexpr size_t kMostProjectedRanges = 4;
constexpr size_t kMostProjectedModules = 5;
// Of its GPU's operations, for a stream to have projections.
constexpr double kLeastShareOfStream = 0.2;
constexpr int64_t kShortestSampledGapNs = 2'000;

// One level of what submitted a piece of work. Neighbours with the same instance make one bar.
struct Submitter {
  std::array<uint32_t, 3> instance{};
  uint32_t name = 0;  // Into Timeline::names.
};

class Projector {
 public:
  Projector(const Model& model, Timeline& timeline) : model_(model), timeline_(timeline) {}

  void Project(const Lane& stream, LaneRole role, std::vector<Lane>& lanes) {
    const size_t first = lanes.size();
    std::vector<std::pair<Submitter, Bar>> open;
    std::vector<int64_t> ends_ns;
    const auto close_from = [&](size_t depth) {
      for (; open.size() > depth; open.pop_back()) {
        const Bar& bar = open.back().second;
        if (bar.time.duration_ns() <= 0) continue;
        lanes[first + open.size() - 1].bars.push_back(bar);
        ends_ns[open.size() - 1] = bar.time.end_ns;
      }
    };
    const std::vector<uint32_t> innermost =
        role == LaneRole::kRanges ? InnermostRangesOf(stream) : std::vector<uint32_t>();
    for (size_t i = 0; i < stream.bars.size(); ++i) {
      if (const size_t ahead = i + kLookAhead;
          ahead < innermost.size() && innermost[ahead] != kNoEvent) {
        model_.work.Prefetch(stream.bars[ahead].event);
        model_.ranges.Prefetch(innermost[ahead]);
      }
      const Bar bar = stream.bars[i];
      if (bar.kind > BarKind::kTransfer) continue;
      path_.clear();
      role == LaneRole::kRanges ? FindRanges(model_.work[bar.event], innermost[i])
                                : FindModules(model_.work[bar.event]);
      size_t same = 0;
      while (same < std::min(open.size(), path_.size()) &&
             open[same].first.instance == path_[same].instance)
        ++same;
      close_from(same);
      for (auto& [submitter, outer] : open)
        outer.time.end_ns = std::max(outer.time.end_ns, bar.time.end_ns);
      for (size_t depth = same; depth < path_.size(); ++depth) {
        if (depth == ends_ns.size()) {
          lanes.push_back({.label = depth > 0                   ? ""
                                    : role == LaneRole::kRanges ? "ranges"
                                                                : "modules",
                           .role = role});
          ends_ns.push_back(INT64_MIN);
        }
        const Interval time{std::max(bar.time.start_ns, ends_ns[depth]), bar.time.end_ns};
        open.emplace_back(path_[depth], Bar{time, path_[depth].name, BarKind::kRange, bar.event});
      }
    }
    close_from(0);
  }

 private:
  uint32_t NameOf(std::string text) {
    const auto [entry, is_new] = names_.try_emplace(text, timeline_.names.size());
    if (is_new) timeline_.names.push_back(std::move(text));
    return entry->second;
  }

  // PyTorch's operators would only repeat the kernels.
  void AddRange(uint32_t name, uint32_t domain, std::array<uint32_t, 3> instance) {
    if (path_.size() == kMostProjectedRanges || IsOperator(model_.texts[name]) ||
        model_.texts[domain] == kOperatorDomain)
      return;
    path_.push_back({instance, name});  // The first names are those of the trace's texts.
  }

  // By bar. In a loop of its own, the waits for memory overlap.
  std::vector<uint32_t> InnermostRangesOf(const Lane& stream) const {
    const CallLinks& links = model_.links();
    const RangeOwners& owners = model_.owners();
    std::vector<uint32_t> ids;
    ids.reserve(stream.bars.size());
    for (const Bar& bar : stream.bars) {
      const uint32_t call = bar.kind <= BarKind::kTransfer ? links.CallOf(bar.event) : kNoEvent;
      ids.push_back(call != kNoEvent ? owners.InnermostOf(call) : kNoEvent);
    }
    return ids;
  }

  void FindRanges(const GpuWork& item, uint32_t innermost) {
    const uint32_t call = model_.links().CallOf(item.id);
    if (call == kNoEvent) return;
    const RangeOwners& owners = model_.owners();
    ids_.clear();
    for (uint32_t id = innermost; id != kNoEvent; id = owners.ParentOf(id)) ids_.push_back(id);
    for (size_t i = ids_.size(); i-- > 0;) {
      const Range range = model_.ranges[ids_[i]];
      AddRange(range.name, range.domain, {range.id, 0, 0});
    }
    for (const auto& captured : model_.scopes[model_.graph_nodes[item.graph_node].scope]) {
      AddRange(captured.name, captured.domain, {call, captured.name, 1});
    }
  }

  // The trace has no instances of modules, so one lasts as long as its work follows on in a step.
  void FindModules(const GpuWork& item) {
    const uint32_t stack = PythonStackOf(model_, item);
    const auto [entry, is_new] = modules_.try_emplace(stack);
    if (is_new) entry->second = ModulesOf(stack);
    if (entry->second.empty()) return;
    const Loop* loop = model_.steps().Of(model_.KeyOf(item).first);
    const auto step = static_cast<uint32_t>(
        loop != nullptr ? loop->StepAt(SubmissionTime(model_, item), step_guess_).value_or(0) : 0);
    const uint32_t launch = item.graph_node != 0 ? model_.links().CallOf(item.id) : 0;
    for (const uint32_t name : entry->second) path_.push_back({{name, step, launch}, name});
  }

  std::vector<uint32_t> ModulesOf(uint32_t stack) {
    const bool is_backward = model_.python().SiteOf(stack).is_backward();
    std::vector<uint32_t> names;
    for (const uint32_t frame : FramesOf(model_, stack)) {
      if (model_.python_frames[frame].module_class == 0 || names.size() == kMostProjectedModules)
        continue;
      names.push_back(NameOf(ModuleLabel(model_, frame) + (is_backward ? ", backward" : "")));
    }
    return names;
  }

  const Model& model_;
  Timeline& timeline_;
  std::vector<Submitter> path_;  // Of the work in hand, outermost first.
  std::vector<uint32_t> ids_;
  size_t step_guess_ = 0;
  absl::flat_hash_map<std::string, uint32_t> names_;
  absl::flat_hash_map<uint32_t, std::vector<uint32_t>> modules_;  // Their names, by stack.
};

// By process and GPU.
std::map<std::pair<uint32_t, uint32_t>, Lane> SamplesInGaps(const Model& model) {
  std::map<std::pair<uint32_t, uint32_t>, Lane> lanes;
  if (model.slices.id_limit() == 0) return lanes;
  ForEachIdleStretch(model, [&](const IdleStretch& idle) {
    if (idle.cause != IdleCause::kSampled || idle.ns < kShortestSampledGapNs) return;
    const Stream& stream = model.streams[model.work[idle.work].stream];
    Lane& lane = lanes
                     .try_emplace({stream.process, stream.key.device},
                                  Lane{.label = "CPU in the gaps", .role = LaneRole::kIdle})
                     .first->second;
    lane.bars.push_back({idle.time, model.slices[idle.sample].name, BarKind::kSlice, idle.sample});
  });
  return lanes;
}

}  // namespace

void AddProjections(const Model& model, Timeline& timeline) {
  Projector projector(model, timeline);
  auto gaps = SamplesInGaps(model);
  const bool has_ranges = !model.ranges.empty() || model.scopes.size() > 1;
  const bool has_modules = HasModules(model);
  for (LaneGroup& group : timeline.groups) {
    if (!group.device || group.lanes.empty()) continue;
    std::vector<Lane> streams = std::exchange(group.lanes, {});
    const auto size_of = [](const Lane& lane) { return lane.bars.size(); };
    const Lane* busiest = &*std::ranges::max_element(streams, {}, size_of);
    double operations = 0;
    for (const Lane& stream : streams) operations += static_cast<double>(size_of(stream));
    for (Lane& stream : streams) {
      const bool is_busiest = &stream == busiest;
      if (is_busiest || 1.0 * size_of(stream) >= kLeastShareOfStream * operations) {
        if (has_ranges) projector.Project(stream, LaneRole::kRanges, group.lanes);
        if (has_modules) projector.Project(stream, LaneRole::kModules, group.lanes);
      }
      group.lanes.push_back(std::move(stream));
      const auto samples = gaps.find({group.process, *group.device});
      if (is_busiest && samples != gaps.end()) group.lanes.push_back(std::move(samples->second));
    }
    std::erase_if(group.lanes, [](const Lane& lane) { return lane.bars.empty(); });
  }
}

Interval BusiestStretch(const Timeline& timeline, std::span<const LaneGroup> groups) {
  constexpr double kFar = 0.3;   // Of the time from the first work to the last.
  constexpr double kMost = 0.7;  // Of the GPUs' time.
  std::vector<Interval> times;
  for (const LaneGroup& group : groups) {
    for (const Lane& lane : group.lanes) {
      if (!group.device || lane.role != LaneRole::kEvents) continue;
      for (const Bar& bar : lane.bars) AppendMerged(bar.time, times);
    }
  }
  const IntervalSet busy(std::move(times));
  const auto length_of = [&](Interval time) {
    return static_cast<double>(time.duration_ns() - timeline.folds.LengthIn(time));
  };
  const auto hull_of = [](std::span<const Interval> some) {
    return Interval{some.front().start_ns, some.back().end_ns};
  };
  const auto has_most = [&](std::span<const Interval> some) {
    return 1.0 * busy.LengthIn(hull_of(some)) >= kMost * busy.length();
  };
  std::span<const Interval> kept = busy.intervals();
  for (size_t i = 1; i < kept.size(); ++i) {
    if (length_of({kept[i - 1].end_ns, kept[i].start_ns}) < kFar * length_of(hull_of(kept)))
      continue;
    if (!has_most(kept.first(i)) && !has_most(kept.subspan(i))) continue;
    kept = has_most(kept.first(i)) ? kept.first(i) : kept.subspan(i);
    i = 0;
  }
  const bool is_shorter =
      !kept.empty() && 2 * length_of(hull_of(kept)) < length_of(timeline.window);
  return is_shorter ? hull_of(kept) : timeline.window;
}

}  // namespace klt::viewer
