#include "viewer_cli/analysis/diagnosis/rank_waits.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <array>
#include <cmath>
#include <map>

namespace klt::viewer::diagnosis {
namespace {

using Job = std::vector<Lane*>;

int64_t BusyTime(const Lane& lane) { return lane.breakdown.Of(Group::kBusy); }

int64_t CpuTime(const Lane& lane) {
  return lane.breakdown[Part::kCpu] + lane.breakdown[Part::kUnknown];
}

std::vector<Item> Collectives(const Lane& lane) {
  std::vector<Item> collectives;
  for (const Item& item : lane.items) {
    if (item.activity == Activity::kCommunication && lane.Counts(item)) collectives.push_back(item);
  }
  return collectives;
}

IntervalSet ExposedTime(const Lane& lane) {
  std::vector<Interval> kernels;
  for (const Item& item : lane.items) {
    if (item.activity == Activity::kKernel) AppendMerged(item.time, kernels);
  }
  return Difference(lane.wall, IntervalSet(std::move(kernels)));
}

// A collective ends on all ranks together, so the rank that came last has the shortest, and the
// others waited for the difference. This compares only durations, so it holds across hosts.
bool WaitInMatchedCollectives(const Trace& trace, const Job& job) {
  std::vector<std::vector<Item>> collectives;
  for (const Lane* lane : job) collectives.push_back(Collectives(*lane));
  const auto same_kernel = [&](const Item& a, const Item& b) {
    return trace.kernels[a.detail].name == trace.kernels[b.detail].name;
  };
  std::vector<int64_t> shortest_ns(collectives[0].size(), INT64_MAX);
  for (const std::vector<Item>& of_rank : collectives) {
    if (!std::equal(of_rank.begin(), of_rank.end(), collectives[0].begin(), collectives[0].end(),
                    same_kernel)) {
      return false;
    }
    for (size_t i = 0; i < of_rank.size(); ++i) {
      shortest_ns[i] = std::min(shortest_ns[i], of_rank[i].time.duration_ns());
    }
  }
  for (size_t rank = 0; rank < job.size(); ++rank) {
    std::vector<Interval> waits;
    for (size_t i = 0; i < shortest_ns.size(); ++i) {
      const Interval time = collectives[rank][i].time;
      waits.push_back({time.start_ns, time.end_ns - shortest_ns[i]});
    }
    job[rank]->rank_wait_ns =
        Intersection(IntervalSet(std::move(waits)), ExposedTime(*job[rank])).length();
  }
  return true;
}

// What even the slowest rank spends on `part` is the cost of communicating, not a wait.
void WaitBeyondLeast(Part part, const Job& job) {
  int64_t least_ns = INT64_MAX;
  for (const Lane* lane : job) least_ns = std::min(least_ns, lane->breakdown[part]);
  for (Lane* lane : job) lane->rank_wait_ns = lane->breakdown[part] - least_ns;
}

// most_of(gap) says how much of the gap's CPU time may have been a wait.
template <typename MostOf>
void MoveToWaiting(Lane& lane, const MostOf& most_of) {
  Packed<Gap> gaps;
  for (Gap gap : lane.gaps) {
    const int64_t moved_ns = std::min<int64_t>(most_of(gap), gap.cpu_ns);
    gap.cpu_ns -= moved_ns;
    lane.breakdown[lane.has_calls ? Part::kCpu : Part::kUnknown] -= moved_ns;
    lane.breakdown[Part::kOtherRank] += moved_ns;
    gaps.push_back(gap);
  }
  lane.gaps = EventList<Gap>(std::move(gaps));
}

bool NamesBarrier(const std::string& name) {
  static constexpr std::array kWords = {"barrier",   "allreduce",  "all_reduce",
                                        "allgather", "all_gather", "mpi_wait"};
  const std::string lower = absl::AsciiStrToLower(name);
  return std::any_of(kWords.begin(), kWords.end(),
                     [&](const char* word) { return absl::StrContains(lower, word); });
}

bool WaitInNamedBarriers(const Trace& trace, const Job& job) {
  std::vector<bool> names_barrier;
  names_barrier.reserve(trace.texts.size());
  for (const std::string& text : trace.texts) names_barrier.push_back(NamesBarrier(text));
  std::vector<std::vector<Interval>> barriers(trace.processes.size());
  for (const Range& range : trace.ranges) {
    if (names_barrier[range.name])
      barriers[trace.threads[range.thread].process].push_back(range.time);
  }
  if (std::any_of(job.begin(), job.end(),
                  [&](const Lane* lane) { return barriers[lane->process].empty(); })) {
    return false;
  }
  for (Lane* lane : job) {
    const IntervalSet inside = Intersection(lane->wall, IntervalSet(barriers[lane->process]));
    MoveToWaiting(*lane, [&](const Gap& gap) { return inside.LengthIn(gap.time); });
  }
  return true;
}

// A barrier on the CPU leaves no event. But where ranks run the same work in the same order, one
// that finishes an item and then submits nothing until the last rank has finished it too, waited.
void WaitInMatchedSteps(const Trace& trace, const Job& job) {
  const auto clock_of = [&](const Lane* lane) {
    return trace.processes[lane->process].info.clock_domain;
  };
  for (const Lane* lane : job) {
    if (lane->items.count() != job[0]->items.count() || clock_of(lane) != clock_of(job[0])) return;
  }
  std::vector<int64_t> last_ends_ns(job[0]->items.count(), INT64_MIN);
  for (const Lane* lane : job) {
    for (size_t i = 0; i < last_ends_ns.size(); ++i) {
      last_ends_ns[i] = std::max(last_ends_ns[i], lane->items[i].time.end_ns);
    }
  }
  for (Lane* lane : job) {
    MoveToWaiting(*lane, [&](const Gap& gap) -> int64_t {
      if (gap.next == 0 || !gap.is_long() || last_ends_ns[gap.next - 1] > gap.time.end_ns) return 0;
      return lane->LengthOf({gap.time.start_ns, last_ends_ns[gap.next - 1]});
    });
    lane->rank_wait_ns = lane->breakdown[Part::kOtherRank];
  }
}

// A rank with less GPU work than the busiest waits for the difference, if only at the job's end.
void WaitForBusiest(const Job& job) {
  int64_t busiest_ns = 0;
  for (const Lane* lane : job) busiest_ns = std::max(busiest_ns, BusyTime(*lane));
  for (Lane* lane : job) {
    lane->rank_wait_ns = std::max(lane->rank_wait_ns, busiest_ns - BusyTime(*lane));
    const int64_t cpu_ns = CpuTime(*lane);
    const int64_t missing_ns = lane->rank_wait_ns - lane->breakdown[Part::kOtherRank];
    if (missing_ns <= 0 || cpu_ns == 0) continue;
    const double share = static_cast<double>(missing_ns) / static_cast<double>(cpu_ns);
    MoveToWaiting(*lane, [&](const Gap& gap) {
      return gap.is_long() ? std::llround(share * gap.cpu_ns) : 0;
    });
  }
}

// Ranks that share a GPU take turns on it, which makes neither of them slow.
void ExcuseTurnTaking(const Job& job) {
  int64_t held_ns = 0;
  for (const Lane* lane : job) held_ns += lane->breakdown[Part::kHeld];
  for (Lane* lane : job) {
    const int64_t of_others_ns = (held_ns - lane->breakdown[Part::kHeld]) / (std::ssize(job) - 1);
    lane->rank_wait_ns = std::max<int64_t>(lane->rank_wait_ns - of_others_ns, 0);
  }
}

void FindStraggling(const Job& job) {
  const Lane& fastest = **std::max_element(
      job.begin(), job.end(),
      [](const Lane* a, const Lane* b) { return a->rank_wait_ns < b->rank_wait_ns; });
  for (Lane* lane : job) {
    lane->straggle_ns = std::clamp<int64_t>(CpuTime(*lane) - CpuTime(fastest), 0,
                                            fastest.rank_wait_ns - lane->rank_wait_ns);
  }
}

}  // namespace

std::vector<size_t> LanesOfJob(const Trace& trace, std::span<const Lane> lanes) {
  std::map<uint32_t, size_t> by_rank;
  for (size_t i = 0; i < lanes.size(); ++i) {
    const std::optional<uint32_t> rank = trace.processes[lanes[i].process].rank;
    if (!rank) continue;
    size_t& busiest = by_rank.try_emplace(*rank, i).first->second;
    if (BusyTime(lanes[i]) > BusyTime(lanes[busiest])) busiest = i;
  }
  std::vector<size_t> job;
  if (by_rank.size() > 1) {
    for (const auto& [rank, lane] : by_rank) job.push_back(lane);
    return job;
  }
  for (size_t i = 0; i < lanes.size(); ++i) {
    if (lanes[i].breakdown[Part::kCommunication] > 0) job.push_back(i);
  }
  if (job.size() == 1) job.clear();
  return job;
}

void AttributeRankWaits(const Trace& trace, std::span<Lane> lanes) {
  Job job;
  for (const size_t i : LanesOfJob(trace, lanes)) job.push_back(&lanes[i]);
  if (job.empty()) return;
  if (std::any_of(job.begin(), job.end(),
                  [](const Lane* lane) { return lane->breakdown[Part::kCommunication] > 0; })) {
    if (!WaitInMatchedCollectives(trace, job)) WaitBeyondLeast(Part::kCommunication, job);
  } else if (WaitInNamedBarriers(trace, job)) {
    WaitBeyondLeast(Part::kOtherRank, job);
    ExcuseTurnTaking(job);
  } else {
    WaitInMatchedSteps(trace, job);
    WaitForBusiest(job);
    ExcuseTurnTaking(job);
  }
  FindStraggling(job);
}

}  // namespace klt::viewer::diagnosis
