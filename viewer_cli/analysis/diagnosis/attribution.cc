#include "viewer_cli/analysis/diagnosis/attribution.h"

#include <array>
#include <map>
#include <utility>

#include "viewer_cli/analysis/diagnosis/phases.h"
#include "viewer_cli/analysis/diagnosis/tracing_cost.h"
#include "viewer_cli/analysis/diagnosis/unrecorded_work.h"

namespace klt::viewer::diagnosis {
namespace {

// Submitted work that an idle GPU has not begun by then is waiting for something else: an event, or
// another process's time slice.
constexpr int64_t kLongestLatencyNs = 30'000;

// The CPU can be only so many launches ahead, so older delays have been made up for.
constexpr int64_t kLongestDelayNs = 4'000'000;
constexpr int64_t kMostLaunchesAhead = 1024;

// Where slices overlap, the first of these has the time.
constexpr auto kPartsOfSlices =
    std::to_array<std::pair<TrackUse, Part>>({{TrackUse::kCompute, Part::kKernels},
                                              {TrackUse::kCopy, Part::kCopies},
                                              {TrackUse::kHost, Part::kHostFunctions}});

// The time between a lane's kernels and copies, which is idle unless a slice fills it.
class IdleTime {
 public:
  IdleTime(const Trace& trace, const HostCalls& calls, Lane& lane)
      : calls_(calls),
        lane_(lane),
        cost_(trace, lane),
        held_(LacksGpuWork(trace.processes[lane.process]) ? Part::kUnrecorded : Part::kHeld) {
    rest_ = lane.wall;
    const auto fill = [&](Part part, const IntervalSet& filled) {
      const IntervalSet time = Intersection(rest_, filled);
      if (time.intervals().empty()) return;
      rest_ = Difference(rest_, time);
      slices_.emplace_back(part, time);
    };
    for (const auto& [use, part] : kPartsOfSlices) fill(part, TimeOfSlices(trace, lane, use));
    fill(Part::kUnrecorded, lane.unrecorded);
    std::vector<Interval> startup = calls.StartupsOf(lane.process);
    std::vector<Interval> allocation;
    // These hold a lock of the driver's, so they count on whichever thread they are made.
    const int64_t last_start_ns = lane.items[lane.items.count() - 1].time.start_ns;
    for (const HostCall& call : calls.OfProcess(lane.process)) {
      const bool restarts = call.role == Role::kEndContext && call.time.end_ns < last_start_ns;
      if (call.role == Role::kStartup || restarts) startup.push_back(call.time);
      if (call.role == Role::kAllocate || call.role == Role::kRelease)
        allocation.push_back(call.time);
    }
    startup_ = Intersection(rest_, IntervalSet(std::move(startup)));
    rest_ = Difference(rest_, startup_);
    allocation_ = Intersection(rest_, IntervalSet(std::move(allocation)));
    rest_ = Difference(rest_, allocation_);
  }

  void Finish() && {
    lane_.gaps = EventList<Gap>(std::move(gaps_));
    lane_.host_wall = Difference(lane_.host_wall, IntervalSet(std::move(once_)));
  }

  // In order of time. `item` ends the stretch, and is null for the last.
  void Add(Interval time, uint32_t next, const Item* item, Phase phase) {
    Gap gap{.time = time, .next = next};
    if (item != nullptr && item->has_call() &&
        (thread_ == nullptr || thread_->id != item->thread)) {
      thread_ = &threads_.try_emplace(item->thread, Submitter{item->thread}).first->second;
    }
    const bool has_new_call = item != nullptr && item->has_call() && item->call != last_call_;
    if (has_new_call) {
      last_call_ = item->call;
      ranges_cost_ns_ = cost_.OfRangesIn({returned_ns_, item->call_time.start_ns});
      call_cost_ns_ = cost_.OfCall(*item) + ranges_cost_ns_;
      returned_ns_ = std::max(returned_ns_, item->call_time.end_ns);
      // The ranges of the time before the work delay nothing in it.
      const bool works = phase == Phase::kWork;
      delay_ns_ =
          std::min(delay_ns_ + call_cost_ns_,
                   kLongestDelayNs + (works ? kMostLaunchesAhead * cost_.ranges_of_item_ns() : 0));
    }
    if (lane_.wall.LengthIn(time, wall_guess_) == 0) {
      // A delay that has shown outside the wall time is not for later gaps to answer for.
      const bool is_before = time.end_ns < lane_.wall.intervals().front().start_ns;
      delay_ns_ -= is_before ? delay_ns_ : std::clamp<int64_t>(time.duration_ns(), 0, delay_ns_);
      return;
    }

    for (const auto& [part, filled] : slices_) lane_.breakdown[part] += filled.LengthIn(time);
    const int64_t startup_ns = startup_.LengthIn(time);
    lane_.breakdown[Part::kStartup] += startup_ns;
    if (next > 0 && item != nullptr) lane_.restart_ns += startup_ns;
    gap.allocation_ns = allocation_.LengthIn(time, allocation_guess_);
    Interval unsubmitted = time;
    if (item != nullptr && item->has_call()) {
      unsubmitted.end_ns = std::clamp(item->call_time.start_ns, time.start_ns, time.end_ns);
      AddSubmitted({unsubmitted.end_ns, time.end_ns}, *item, phase, gap);
    }
    AddUnsubmitted(unsubmitted, gap);

    const bool is_outermost = next == 0 || item == nullptr;
    const bool is_pause = gap.cpu_ns + gap.allocation_ns > kLongCpuNs;
    if (phase == Phase::kSetup && (is_outermost || is_pause)) return AddOnce(gap, Part::kSetup);
    if (phase == Phase::kWindDown && (is_outermost || is_pause)) {
      return AddOnce(gap, Part::kWindDown);
    }
    if (phase == Phase::kWarmUp && is_pause) return AddOnce(gap, Part::kWarmUp);
    if (item != nullptr && item->has_call()) TakeOutTracing(*item, has_new_call, gap);
    AddToWork(gap);
  }

 private:
  struct Submitter {
    uint32_t id = 0;
    size_t first_call = 0;  // Where the last search ended.
  };

  int64_t RestIn(Interval time) { return rest_.LengthIn(time, rest_guess_); }

  void AddSubmitted(Interval time, const Item& item, Phase phase, Gap& gap) {
    const int64_t returned_ns = std::clamp(item.call_time.end_ns, time.start_ns, time.end_ns);
    const int64_t due_ns = std::min(returned_ns + kLongestLatencyNs, time.end_ns);
    const int64_t in_call_ns = RestIn({time.start_ns, due_ns});
    const bool loads = phase != Phase::kWork && item.is_kernel() &&
                       item.call_time.duration_ns() > kLongestLatencyNs;
    if (loads) {
      lane_.breakdown[Part::kWarmUp] += in_call_ns;
    } else {
      (item.has_copy_call ? gap.copy_ns : gap.launch_ns) += in_call_ns;
    }
    lane_.breakdown[held_] += RestIn({due_ns, time.end_ns});
  }

  void AddUnsubmitted(Interval time, Gap& gap) {
    gap.cpu_ns = RestIn(time);
    if (thread_ == nullptr) return;
    int64_t from_ns = time.start_ns;
    const Packed<HostCall>& calls = calls_.OfThread(thread_->id);
    size_t& first = thread_->first_call;
    first = FirstWhereNotNear(first, calls.size(),
                              [&](size_t i) { return calls[i].time.end_ns <= time.start_ns; });
    for (size_t i = first; i < calls.size(); ++i) {
      const HostCall call = calls[i];
      if (call.time.start_ns >= time.end_ns) break;
      const int64_t length_ns =
          RestIn({std::max(from_ns, call.time.start_ns), std::min(time.end_ns, call.time.end_ns)});
      from_ns = call.time.end_ns;
      if (int64_t* cause_ns = CauseOf(call.role, gap)) {
        *cause_ns += length_ns;
        gap.cpu_ns -= length_ns;
      }
    }
  }

  int64_t* CauseOf(Role role, Gap& gap) {
    switch (role) {
      case Role::kLaunch:
        return &gap.launch_ns;
      case Role::kCopy:
        return &gap.copy_ns;
      case Role::kSync:
        return &gap.sync_ns;
      case Role::kLoad:
        return &lane_.breakdown[Part::kWarmUp];
      default:
        return nullptr;
    }
  }

  // Each traced call puts the CPU further behind. That costs nothing while the GPU has work, and a
  // wait for the GPU makes up for it. Otherwise it shows in the next gaps.
  void TakeOutTracing(const Item& item, bool has_new_call, Gap& gap) {
    if (gap.sync_ns > 0) delay_ns_ = has_new_call ? call_cost_ns_ : 0;
    int64_t most_ns = gap.host_ns() - gap.sync_ns - kLeastGapNs;
    if (item.is_of_graph && !has_new_call) {
      const int64_t between_ns = cost_.BetweenNodes(gap.time.duration_ns());
      most_ns = std::max(most_ns, between_ns);
      delay_ns_ = std::max(delay_ns_, between_ns);
    } else if (item.call_time.end_ns < gap.time.start_ns) {
      return;
    }
    const auto take = [&](int64_t& cause_ns, int64_t limit_ns) {
      const int64_t taken_ns = std::max<int64_t>(std::min({cause_ns, limit_ns, most_ns}), 0);
      cause_ns -= taken_ns;
      delay_ns_ -= taken_ns;
      most_ns -= taken_ns;
      lane_.breakdown[Part::kProfiler] += taken_ns;
    };
    // Ranges take their time between the calls.
    if (has_new_call) take(gap.cpu_ns, std::min(delay_ns_, ranges_cost_ns_));
    for (int64_t* cause_ns : {&gap.launch_ns, &gap.copy_ns, &gap.cpu_ns})
      take(*cause_ns, delay_ns_);
  }

  void AddOnce(const Gap& gap, Part part) {
    if (lane_.framework.is_known()) once_.push_back(gap.time);
    lane_.breakdown[part] += gap.host_ns();
    lane_.breakdown[Part::kSetupAllocation] += gap.allocation_ns;
  }

  void AddToWork(const Gap& gap) {
    Breakdown& breakdown = lane_.breakdown;
    breakdown[Part::kLaunch] += gap.launch_ns;
    breakdown[lane_.has_calls ? Part::kCpu : Part::kUnknown] += gap.cpu_ns;
    breakdown[Part::kCopyCalls] += gap.copy_ns;
    breakdown[Part::kSync] += gap.sync_ns;
    breakdown[Part::kAllocation] += gap.allocation_ns;
    gaps_.push_back(gap);
  }

  const HostCalls& calls_;
  Lane& lane_;
  TracingCost cost_;
  Part held_;
  uint32_t last_call_ = kNoEvent;
  int64_t returned_ns_ = INT64_MIN / 8;  // From the last call.
  int64_t call_cost_ns_ = 0;
  int64_t ranges_cost_ns_ = 0;  // A part of it.
  int64_t delay_ns_ = 0;        // By which tracing has put the CPU behind.
  std::vector<Interval> once_;
  // These make up the wall time.
  std::vector<std::pair<Part, IntervalSet>> slices_;
  IntervalSet startup_;
  IntervalSet allocation_;
  IntervalSet rest_;
  std::map<uint32_t, Submitter> threads_;
  Submitter* thread_ = nullptr;
  Packed<Gap> gaps_;
  // Where the last searches ended.
  size_t wall_guess_ = 0;
  size_t allocation_guess_ = 0;
  size_t rest_guess_ = 0;
};

Breakdown BusyTimeOf(const Lane& lane) {
  const int64_t kernels_ns =
      lane.BusyWith([](const Item& item) { return item.activity == Activity::kKernel; });
  const int64_t with_communication_ns =
      lane.communicates ? lane.BusyWith([](const Item& item) { return item.is_kernel(); })
                        : kernels_ns;
  Breakdown busy;
  busy[Part::kKernels] = kernels_ns;
  busy[Part::kCommunication] = with_communication_ns - kernels_ns;
  busy[Part::kCopies] = lane.BusyWith([](const Item&) { return true; }) - with_communication_ns;
  return busy;
}

void AttributeIdleTime(const Trace& trace, const HostCalls& calls, Lane& lane) {
  const std::vector<Phase> phases = FindPhases(trace, calls, lane);
  IdleTime idle(trace, calls, lane);
  int64_t busy_until_ns = lane.wall.intervals().front().start_ns;
  for (const Item& item : lane.items) {
    idle.Add({busy_until_ns, item.time.start_ns}, item.id, &item, phases[item.id]);
    busy_until_ns = std::max(busy_until_ns, item.time.end_ns);
  }
  idle.Add({busy_until_ns, lane.wall.intervals().back().end_ns}, lane.items.id_limit(), nullptr,
           phases.back());
  std::move(idle).Finish();
}

}  // namespace

void AttributeTime(const Trace& trace, const HostCalls& calls, Lane& lane) {
  Breakdown busy;
  InParallel({[&] { AttributeIdleTime(trace, calls, lane); }, [&] { busy = BusyTimeOf(lane); }});
  for (const PartInfo& info : kParts) lane.breakdown[info.part] += busy[info.part];
}

}  // namespace klt::viewer::diagnosis
