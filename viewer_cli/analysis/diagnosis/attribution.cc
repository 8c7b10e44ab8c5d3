#include "viewer_cli/analysis/diagnosis/attribution.h"

#include <array>
#include <optional>
#include <utility>

#include "viewer_cli/analysis/diagnosis/phases.h"

namespace klt::viewer::diagnosis {
namespace {

// Submitted work that an idle GPU has not begun by then is waiting for something else: an event, or
// another process's time slice.
constexpr int64_t kLongestLatencyNs = 30'000;

// Where slices overlap, the first of these has the time.
constexpr auto kPartsOfSlices =
    std::to_array<std::pair<TrackUse, Part>>({{TrackUse::kCompute, Part::kKernels},
                                              {TrackUse::kCopy, Part::kCopies},
                                              {TrackUse::kHost, Part::kHostFunctions}});

// The time between a lane's kernels and copies, which is idle unless a slice fills it.
class IdleTime {
 public:
  IdleTime(const Trace& trace, const HostCalls& calls, Lane& lane) : calls_(calls), lane_(lane) {
    rest_ = lane.wall;
    for (const auto& [use, part] : kPartsOfSlices) {
      const IntervalSet time = Intersection(rest_, TimeOfSlices(trace, lane, use));
      if (time.intervals().empty()) continue;
      rest_ = Difference(rest_, time);
      slices_.emplace_back(part, time);
    }
    std::vector<Interval> startup = calls.StartupsOf(lane.process);
    std::vector<Interval> allocation;
    // These hold a lock of the driver's, so they count on whichever thread they are made.
    for (const Call* call : calls.OfProcess(lane.process)) {
      const Role role = calls.RoleOf(*call);
      const bool restarts =
          role == Role::kEndContext && call->time.end_ns < lane.items.back().time().start_ns;
      if (role == Role::kStartup || restarts) startup.push_back(call->time);
      if (role == Role::kAllocate || role == Role::kRelease) allocation.push_back(call->time);
    }
    startup_ = Intersection(rest_, IntervalSet(std::move(startup)));
    rest_ = Difference(rest_, startup_);
    allocation_ = Intersection(rest_, IntervalSet(std::move(allocation)));
    rest_ = Difference(rest_, allocation_);
  }

  // In order of time.
  void Add(Interval time, uint32_t next, Phase phase) {
    Gap gap{.time = time, .next = next};
    const Item* item = lane_.After(gap);
    if (item != nullptr && item->call != nullptr) thread_ = item->call->thread;
    if (lane_.LengthOf(time) == 0) return;

    for (const auto& [part, filled] : slices_) lane_.breakdown[part] += LengthIn(filled, time);
    const int64_t startup_ns = LengthIn(startup_, time);
    lane_.breakdown[Part::kStartup] += startup_ns;
    if (next > 0 && item != nullptr) lane_.restart_ns += startup_ns;
    gap.allocation_ns = LengthIn(allocation_, time);
    Interval unsubmitted = time;
    if (item != nullptr && item->call != nullptr) {
      unsubmitted.end_ns = std::clamp(item->call->time.start_ns, time.start_ns, time.end_ns);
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
    AddToWork(gap);
  }

 private:
  void AddSubmitted(Interval time, const Item& item, Phase phase, Gap& gap) {
    const int64_t returned_ns = std::clamp(item.call->time.end_ns, time.start_ns, time.end_ns);
    const int64_t due_ns = std::min(returned_ns + kLongestLatencyNs, time.end_ns);
    const int64_t in_call_ns = LengthIn(rest_, {time.start_ns, due_ns});
    const bool loads = phase != Phase::kWork && item.work->is_kernel &&
                       item.call->time.duration_ns() > kLongestLatencyNs;
    if (loads) {
      lane_.breakdown[Part::kWarmUp] += in_call_ns;
    } else {
      (calls_.RoleOf(*item.call) == Role::kCopy ? gap.copy_ns : gap.launch_ns) += in_call_ns;
    }
    lane_.breakdown[Part::kHeld] += LengthIn(rest_, {due_ns, time.end_ns});
  }

  void AddUnsubmitted(Interval time, Gap& gap) {
    gap.cpu_ns = LengthIn(rest_, time);
    if (!thread_) return;
    int64_t from_ns = time.start_ns;
    for (const Call* call : calls_.OfThreadDuring(*thread_, time)) {
      const int64_t length_ns = LengthIn(rest_, {std::max(from_ns, call->time.start_ns),
                                                 std::min(time.end_ns, call->time.end_ns)});
      from_ns = call->time.end_ns;
      if (int64_t* cause_ns = CauseOf(calls_.RoleOf(*call), gap)) {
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

  void AddOnce(const Gap& gap, Part part) {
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
    lane_.gaps.push_back(gap);
  }

  const HostCalls& calls_;
  Lane& lane_;
  // These make up the wall time.
  std::vector<std::pair<Part, IntervalSet>> slices_;
  IntervalSet startup_;
  IntervalSet allocation_;
  IntervalSet rest_;
  std::optional<uint32_t> thread_;
};

void AttributeBusyTime(Lane& lane) {
  const int64_t kernels_ns =
      lane.BusyWith([](const Item& item) { return item.activity == Activity::kKernel; });
  const int64_t with_communication_ns =
      lane.BusyWith([](const Item& item) { return item.work->is_kernel; });
  lane.breakdown[Part::kKernels] = kernels_ns;
  lane.breakdown[Part::kCommunication] = with_communication_ns - kernels_ns;
  lane.breakdown[Part::kCopies] =
      lane.BusyWith([](const Item&) { return true; }) - with_communication_ns;
}

}  // namespace

void AttributeTime(const Trace& trace, const HostCalls& calls, Lane& lane) {
  AttributeBusyTime(lane);
  const std::vector<Phase> phases = FindPhases(trace, calls, lane);
  IdleTime idle(trace, calls, lane);
  int64_t busy_until_ns = lane.wall.intervals().front().start_ns;
  const auto count = static_cast<uint32_t>(lane.items.size());
  for (uint32_t next = 0; next < count; ++next) {
    const Interval time = lane.items[next].time();
    idle.Add({busy_until_ns, time.start_ns}, next, phases[next]);
    busy_until_ns = std::max(busy_until_ns, time.end_ns);
  }
  idle.Add({busy_until_ns, lane.wall.intervals().back().end_ns}, count, phases[count]);
}

}  // namespace klt::viewer::diagnosis
