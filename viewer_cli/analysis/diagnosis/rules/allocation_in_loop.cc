// Memory that is allocated again and again between GPU work. Only the first round is needed. The
// saving is the idle time in the other rounds' calls.
#include <absl/strings/str_cat.h>

#include <map>

#include "viewer_cli/analysis/diagnosis/rules.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::diagnosis {
namespace {

constexpr int64_t kFewestRounds = 4;

// Calls with no submission between them are one round.
struct Rounds {
  int64_t count = 0;
  int64_t calls = 0;
  Interval span{};
  bool is_open = false;

  void Add(const HostCall& call) {
    if (calls++ == 0) span.start_ns = call.time.start_ns;
    span.end_ns = call.time.end_ns;
    if (!std::exchange(is_open, true)) ++count;
  }
};

// A cache that fills in the first step releases nothing, and then stops allocating.
bool Recurs(const Lane& lane, const Rounds& allocations, const Rounds& releases) {
  const auto spanned = std::count_if(lane.items.begin(), lane.items.end(), [&](const Item& item) {
    return item.time.start_ns > allocations.span.start_ns &&
           item.time.start_ns < allocations.span.end_ns;
  });
  return 2 * releases.count >= allocations.count ||
         (allocations.count >= 2 * kFewestRounds &&
          3 * spanned > 2 * int64_t{lane.items.id_limit()});
}

}  // namespace

std::optional<Claim> AllocationInLoop(Case& c) {
  Rounds allocations;
  Rounds releases;
  std::map<uint32_t, int64_t> time_by_name;
  for (const HostCall& call : c.calls.OfProcess(c.lane.process)) {
    const Role role = call.role;
    if (call.follows_submission) allocations.is_open = releases.is_open = false;
    const int64_t time_ns = c.lane.LengthOf(call.time);
    if (time_ns == 0 || (role != Role::kAllocate && role != Role::kRelease)) continue;
    (role == Role::kAllocate ? allocations : releases).Add(call);
    // The first may hold CUDA's start-up.
    if (role == Role::kAllocate && allocations.count > 1) {
      time_by_name[c.trace.calls[call.call].name] += time_ns;
      c.Blame(call.call, call.time, time_ns);
    }
  }
  if (allocations.count < kFewestRounds || !Recurs(c.lane, allocations, releases))
    return std::nullopt;

  int64_t idle_ns = 0;
  for (const Gap& gap : c.lane.gaps) {
    idle_ns += gap.allocation_ns;
    // A release waits for the GPU, so the next launch finds it dry.
    if (gap.allocation_ns > 0 && !gap.is_long())
      idle_ns += c.Take(gap, gap.launch_ns - kLeastGapNs);
  }
  const uint32_t worst = Largest(time_by_name).first;
  return Claim{
      .saved_ns = idle_ns - idle_ns / allocations.count,
      .evidence =
          absl::StrCat(CountOf(allocations.calls, "allocation", "allocations"), " (",
                       time_by_name.size() > 1 ? "mostly " : "", c.trace.texts[worst], ") and ",
                       CountOf(releases.calls, "release", "releases"), ", in ",
                       CountOf(allocations.count, "round", "rounds"),
                       " between GPU work, kept the GPU idle for ", DurationText(idle_ns), "."),
      .advice =
          "Allocate once, before the loop, and reuse the buffers. Or take them from a pool "
          "that keeps its memory: cudaMallocAsync with a release threshold, or a caching "
          "allocator."};
}

}  // namespace klt::viewer::diagnosis
