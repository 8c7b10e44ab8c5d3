// One process's use of one GPU: what the breakdown and the rules are worked out for. Times are the
// trace's, and lengths count only what lies in the lane's wall time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "viewer_cli/analysis/diagnosis/breakdown.h"
#include "viewer_cli/analysis/diagnosis/stretches.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer::diagnosis {

// A framework spends less than this on a launch, so more is work of the program's own.
inline constexpr int64_t kLongCpuNs = 150'000;

enum class Activity : uint8_t {
  kKernel,
  kCommunication,
  kUpload,
  kDownload,
  kOtherCopy,
  kMemset,
};

struct Item {
  const GpuWork* work = nullptr;
  const Call* call = nullptr;  // Null if it was not recorded.
  Activity activity = Activity::kKernel;

  Interval time() const { return work->time; }
  bool is_host_copy() const {
    return activity == Activity::kUpload || activity == Activity::kDownload;
  }
};

// A stretch of the working time in which the GPU is idle, by cause.
struct Gap {
  Interval time{};
  uint32_t next = 0;  // The item that ends it; the number of items if none does.
  int64_t launch_ns = 0;
  int64_t cpu_ns = 0;  // All of the gap if the lane has no calls.
  int64_t copy_ns = 0;
  int64_t sync_ns = 0;
  int64_t allocation_ns = 0;

  // What the submitting thread could change, allocation aside.
  int64_t host_ns() const { return launch_ns + cpu_ns + copy_ns + sync_ns; }
  bool is_long() const { return cpu_ns > kLongCpuNs; }
};

struct Lane {
  uint32_t process = 0;
  uint32_t device = 0;
  std::string name{};  // "rank 1" or "GPU 0": no more than tells it from the others.
  bool has_calls = false;
  std::vector<Item> items{};           // Timed, by start; also those outside the wall time.
  std::vector<const Slice*> slices{};  // Of its GPU and streams, by start.
  IntervalSet wall{};
  std::vector<Gap> gaps{};
  Breakdown breakdown{};
  int64_t restart_ns = 0;    // Of the start-up: what came after the lane's first work.
  int64_t rank_wait_ns = 0;  // Spent waiting for slower ranks, on the CPU or in collectives.
  int64_t straggle_ns = 0;   // Of Part::kCpu: what made the other ranks wait.

  int64_t LengthOf(Interval time) const { return LengthIn(wall, time); }
  bool Counts(const Item& item) const {
    const Interval time = item.time();
    return LengthOf({time.start_ns, std::max(time.end_ns, time.start_ns + 1)}) > 0;
  }
  // Null where there is none.
  const Item* Before(const Gap& gap) const { return gap.next > 0 ? &items[gap.next - 1] : nullptr; }
  const Item* After(const Gap& gap) const {
    return gap.next < items.size() ? &items[gap.next] : nullptr;
  }

  // How long at least one of the selected items was running.
  template <typename Selector>
  int64_t BusyWith(const Selector& selects) const {
    int64_t busy_ns = 0;
    int64_t covered_ns = INT64_MIN;
    for (const Item& item : items) {
      if (!selects(item)) continue;
      busy_ns += LengthOf({std::max(covered_ns, item.time().start_ns), item.time().end_ns});
      covered_ns = std::max(covered_ns, item.time().end_ns);
    }
    return busy_ns;
  }
};

// When the lane has a slice of this use.
IntervalSet TimeOfSlices(const Trace& trace, const Lane& lane, TrackUse use);

// With their items and names, by rank, process and device. A process without GPU work has none.
std::vector<Lane> FindLanes(const Trace& trace);

}  // namespace klt::viewer::diagnosis
