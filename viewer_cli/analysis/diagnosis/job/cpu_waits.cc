// How long the ranks of a job without collectives waited for each other, which they do on the CPU.
#include <absl/strings/ascii.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "common/base/has_any.h"
#include "viewer_cli/analysis/diagnosis/job/facts.h"
#include "viewer_cli/analysis/diagnosis/job/job_rules.h"

namespace klt::viewer::diagnosis {
namespace {

bool NamesBarrier(const std::string& name) {
  return HasAny(absl::AsciiStrToLower(name),
                {"barrier", "allreduce", "all_reduce", "allgather", "all_gather", "mpi_wait"});
}

// By process.
std::vector<std::vector<Interval>> BarriersOf(const Trace& trace) {
  std::vector<bool> names_barrier;
  names_barrier.reserve(trace.texts.size());
  for (const std::string& text : trace.texts) names_barrier.push_back(NamesBarrier(text));
  std::vector<std::vector<Interval>> barriers(trace.processes.size());
  if (std::ranges::count(names_barrier, true) == 0) return barriers;
  for (const Range& range : trace.ranges) {
    if (names_barrier[range.name])
      barriers[trace.threads[range.thread].process].push_back(range.time);
  }
  return barriers;
}

CpuMeetings MeetingsOf(const Lane& lane, std::vector<Interval> barriers) {
  CpuMeetings meetings{.is_main = true};
  if (!barriers.empty()) meetings.barrier_ns = 0;
  const IntervalSet inside = Intersection(lane.wall, IntervalSet(std::move(barriers)));
  for (const Gap& gap : lane.gaps) {
    if (meetings.barrier_ns)
      *meetings.barrier_ns += std::min(inside.LengthIn(gap.time), gap.cpu_ns);
    if (gap.is_long()) meetings.pauses.push_back({gap.time, gap.next, gap.cpu_ns});
  }
  meetings.pauses.Close();
  for (const Item& item : lane.items) meetings.ends_ns.push_back(item.time.end_ns);
  return meetings;
}

// Ranks that appear twice, disagree on the size of the job, or ran at other times are not one job.
bool AreOneJob(const Job& job, const std::vector<Waits>& all) {
  const ranks::Member& first = job.members()[all.front().member];
  const auto hull_of = [](const ranks::Member& member) {
    return member.windows.empty()
               ? Interval{}
               : Interval{member.origin_unix_ns + member.windows.front().start_ns,
                          member.origin_unix_ns + member.windows.back().end_ns};
  };
  std::set<std::optional<uint32_t>> seen;
  return std::ranges::all_of(all, [&](const Waits& waits) {
    const ranks::Member& member = job.members()[waits.member];
    const bool overlap = hull_of(member).start_ns <= hull_of(first).end_ns &&
                         hull_of(first).start_ns <= hull_of(member).end_ns;
    return seen.insert(member.rank).second && member.job_size == first.job_size &&
           (overlap || member.clock != first.clock);
  });
}

void MoveToWaiting(int64_t ns, Breakdown& breakdown) {
  for (const Part part : {Part::kCpu, Part::kUnknown}) {
    const int64_t moved_ns = std::clamp<int64_t>(ns, 0, breakdown[part]);
    breakdown[part] -= moved_ns;
    breakdown[Part::kOtherRank] += moved_ns;
    ns -= moved_ns;
  }
}

// A barrier that has no name leaves no event. But where ranks run the same work in the same order,
// one that finishes an item and then submits nothing until the last rank has finished it too,
// waited. And a rank with less GPU work than the busiest waits for the difference, if only at the
// job's end.
int64_t WaitWithoutNames(const ranks::Member& member, const CpuMeetings& lane,
                         const LastEnds& last_ends, int64_t busiest_ns, Breakdown& breakdown) {
  int64_t seen_ns = 0;
  int64_t paused_ns = 0;
  for (const Pause& pause : lane.pauses) {
    paused_ns += pause.cpu_ns;
    const std::optional<int64_t> unix_ns = last_ends.Of(pause.next - 1);
    if (!unix_ns || *unix_ns - member.origin_unix_ns > pause.time.end_ns) continue;
    seen_ns += std::clamp<int64_t>(*unix_ns - member.origin_unix_ns - pause.time.start_ns, 0,
                                   pause.cpu_ns);
  }
  const int64_t wait_ns = std::max(seen_ns, busiest_ns - breakdown.Of(Group::kBusy));
  MoveToWaiting(std::min(wait_ns, paused_ns), breakdown);
  return wait_ns;
}

}  // namespace

std::vector<CpuMeetings> FindCpuMeetings(const Model& model, std::span<const Lane> lanes) {
  std::vector<CpuMeetings> all(lanes.size());
  if (std::ranges::any_of(lanes, &Lane::communicates)) return all;
  std::map<uint32_t, size_t> by_rank;
  for (size_t i = 0; i < lanes.size(); ++i) {
    const std::optional<uint32_t> rank = model.processes[lanes[i].process].rank;
    if (!rank) continue;
    size_t& busiest = by_rank.try_emplace(*rank, i).first->second;
    if (lanes[i].breakdown.Of(Group::kBusy) > lanes[busiest].breakdown.Of(Group::kBusy))
      busiest = i;
  }
  if (by_rank.empty()) return all;
  std::vector<std::vector<Interval>> barriers = BarriersOf(model);
  for (const auto& [rank, i] : by_rank) {
    all[i] = MeetingsOf(lanes[i], std::move(barriers[lanes[i].process]));
  }
  return all;
}

void LastEnds::Add(const ranks::Member& member, CpuMeetings& lane) {
  if (!lane.is_main) return;
  const Packed<int64_t> ends_ns = std::exchange(lane.ends_ns, {});
  if (!clock_) unix_ns_.assign(ends_ns.size(), INT64_MIN);
  if (clock_.value_or(member.clock) != member.clock || ends_ns.size() != unix_ns_.size())
    unix_ns_.clear();
  clock_ = member.clock;
  for (size_t i = 0; i < unix_ns_.size(); ++i) {
    unix_ns_[i] = std::max(unix_ns_[i], member.origin_unix_ns + ends_ns[i]);
  }
}

std::optional<int64_t> LastEnds::Of(uint32_t item) const {
  return item < unix_ns_.size() ? std::optional(unix_ns_[item]) : std::nullopt;
}

std::vector<Waits> WaitsOnCpus(const Job& job, const std::vector<CpuMeetings>& lanes,
                               const LastEnds& last_ends) {
  std::vector<Waits> all;
  bool have_barriers = true;
  int64_t least_barrier_ns = INT64_MAX;
  int64_t busiest_ns = 0;
  int64_t held_ns = 0;
  for (size_t i = 0; i < lanes.size(); ++i) {
    if (!lanes[i].is_main) continue;
    all.push_back({i});
    have_barriers = have_barriers && lanes[i].barrier_ns;
    least_barrier_ns = std::min(least_barrier_ns, lanes[i].barrier_ns.value_or(0));
    busiest_ns = std::max(busiest_ns, job.gpus[i].breakdown.Of(Group::kBusy));
    held_ns += job.gpus[i].breakdown[Part::kHeld];
  }
  if (all.size() < 2 || !AreOneJob(job, all)) return {};
  for (Waits& waits : all) {
    const CpuMeetings& lane = lanes[waits.member];
    Breakdown& breakdown = job.gpus[waits.member].breakdown;
    for (const Pause& pause : lane.pauses) {
      if (pause.cpu_ns <= waits.example_ns) continue;
      waits.example = pause.time;
      waits.example_ns = pause.cpu_ns;
    }
    if (have_barriers) {
      MoveToWaiting(*lane.barrier_ns, breakdown);
      // What even the slowest rank spends there is the cost of the barrier, not a wait.
      waits.ns = *lane.barrier_ns - least_barrier_ns;
    } else {
      waits.ns =
          WaitWithoutNames(job.members()[waits.member], lane, last_ends, busiest_ns, breakdown);
    }
    // Ranks that share a GPU take turns on it, which makes neither of them slow.
    const int64_t of_others_ns = (held_ns - breakdown[Part::kHeld]) / (std::ssize(all) - 1);
    waits.plain_ns = waits.ns = std::max<int64_t>(waits.ns - of_others_ns, 0);
  }
  return all;
}

}  // namespace klt::viewer::diagnosis
