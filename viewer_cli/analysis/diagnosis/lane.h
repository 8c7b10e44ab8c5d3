// One process's use of one GPU: what the breakdown and the rules are worked out for. Times are the
// trace's, and lengths count only what lies in the lane's wall time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "viewer_cli/analysis/diagnosis/breakdown.h"
#include "viewer_cli/analysis/diagnosis/framework.h"
#include "viewer_cli/analysis/diagnosis/host_calls.h"
#include "viewer_cli/model/intervals.h"
#include "viewer_cli/model/model.h"

namespace klt::viewer::diagnosis {

enum class Activity : uint8_t {
  kKernel,
  kCommunication,
  kUpload,
  kDownload,
  kOtherCopy,
  kMemset,
};

// A piece of GPU work with what the rules need of its call. A lane has its own copy of that, since
// the events of many ranks lie interleaved in the trace.
struct Item {
  Interval time{};
  Interval call_time{};      // The start of `time` if there is no call.
  uint32_t call = kNoEvent;  // Its id, if it was recorded.
  uint32_t thread = 0;       // Of the call.
  uint32_t work = 0;         // Its id.
  uint32_t detail = 0;       // As GpuWork has it.
  Activity activity = Activity::kKernel;
  bool is_of_graph = false;
  bool has_copy_call = false;
  uint32_t id = 0;  // In the lane.

  constexpr auto Fields() {
    return std::tie(time, call_time, call, thread, work, detail, activity, is_of_graph,
                    has_copy_call);
  }
  bool has_call() const { return call != kNoEvent; }
  bool is_kernel() const { return activity <= Activity::kCommunication; }
  bool is_host_copy() const {
    return activity == Activity::kUpload || activity == Activity::kDownload;
  }
};

// What stays between two kernels however well they are submitted.
inline constexpr int64_t kLeastGapNs = 1'000;

// A stretch of the working time in which the GPU is idle, by cause.
struct Gap {
  Interval time{};
  uint32_t next = 0;  // The item that ends it; the number of items if none does.
  int64_t launch_ns = 0;
  int64_t cpu_ns = 0;  // All of the gap if the lane has no calls.
  int64_t copy_ns = 0;
  int64_t sync_ns = 0;
  int64_t allocation_ns = 0;
  uint32_t id = 0;

  constexpr auto Fields() {
    return std::tie(time, next, launch_ns, cpu_ns, copy_ns, sync_ns, allocation_ns);
  }
  // What the submitting thread could change, allocation aside.
  int64_t host_ns() const { return launch_ns + cpu_ns + copy_ns + sync_ns; }
  bool is_long() const { return cpu_ns > kLongCpuNs; }
};

struct Lane {
  uint32_t process = 0;
  uint32_t device = 0;
  std::string name{};  // "rank 1" or "GPU 0": no more than tells it from the others.
  bool has_calls = false;
  bool communicates = false;
  bool has_managed_memory = false;  // Which the CPU reads without a call, after a wait.
  Framework framework{};
  EventList<Item> items{};      // Timed, by start; also those outside the wall time.
  EventList<Item> copies{};     // The items that are no kernels.
  std::vector<Slice> slices{};  // Of its GPU and streams, by start.
  IntervalSet span{};           // What --time and -k leave.
  IntervalSet wall{};
  IntervalSet host_wall{};     // When the CPU submitted the work of the working time.
  double steps = 0;            // As in Diagnosis.
  bool is_only_steps = false;  // `wall` has been narrowed to them.
  bool is_of_range = false;    // Each stretch of `wall` lasts until its work has ended.
  IntervalSet unrecorded{};    // When the GPU may have run work that the trace lacks.
  uint64_t lost_launches = 0;  // Whose kernels it lacks.
  EventList<Gap> gaps{};
  Breakdown breakdown{};
  int64_t restart_ns = 0;  // Of the start-up: what came after the lane's first work.

  bool shows_script() const { return framework.shows_script && has_calls; }
  int64_t LengthOf(Interval time) const { return wall.LengthIn(time); }
  bool Counts(const Item& item) const {
    return LengthOf({item.time.start_ns, std::max(item.time.end_ns, item.time.start_ns + 1)}) > 0;
  }
  // Every gap but the last has an item after it, and every gap but the first one before it.
  bool EndsInItem(const Gap& gap) const { return gap.next < items.count(); }

  // How long at least one of the selected items was running.
  template <typename Selector>
  int64_t BusyWith(const Selector& selects) const {
    return BusyWith(selects, items);
  }
  template <typename Selector>
  int64_t BusyWith(const Selector& selects, const EventList<Item>& among) const {
    int64_t busy_ns = 0;
    size_t guess = 0;
    int64_t covered_ns = INT64_MIN;
    for (const Item& item : among) {
      if (!selects(item)) continue;
      busy_ns += wall.LengthIn({std::max(covered_ns, item.time.start_ns), item.time.end_ns}, guess);
      covered_ns = std::max(covered_ns, item.time.end_ns);
    }
    return busy_ns;
  }
};

// When the lane has a slice of this use.
IntervalSet TimeOfSlices(const Trace& trace, const Lane& lane, TrackUse use);

// The most that `lane` can gain while no kernel gets faster. GPUs that one thread feeds wait for
// each other, so one is partly idle for as long as the kernels of a busier one run.
int64_t MostGainOf(const Lane& lane, std::span<const Lane> lanes);

bool UsesManagedMemory(const Trace& trace, const HostCalls& calls, const Lane& lane);

// With their items and names, by rank, process and device. A process without GPU work has none.
std::vector<Lane> FindLanes(const Model& trace, const CallRoles& roles);

}  // namespace klt::viewer::diagnosis
