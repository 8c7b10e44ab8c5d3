#include "viewer_cli/analysis/ranks/meetings.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <numeric>

#include "viewer_cli/model/wording.h"

namespace klt::viewer::ranks {
namespace {

// By a kernel that starts this long before the last. A small message is buffered, so its sender may
// be done long before the receiver comes.
int64_t HeldFor(int64_t early_ns, int64_t duration_ns) {
  return early_ns > 2 * duration_ns ? 0 : std::min(early_ns, duration_ns);
}

}  // namespace

// The rank that came last to a collective that ends together has the shortest, and the others
// waited for the difference. That compares only durations, so it holds however the clocks drift.
void Meetings::ForEachOf(size_t member, const std::function<void(const Attendance&)>& visit) const {
  const Member& own = members_[member];
  std::vector<bool> ends_together;
  ends_together.reserve(own.patterns.size());
  for (const Pattern& pattern : own.patterns) ends_together.push_back(pattern.ends_together());
  for (size_t i = 0; i < own.exchanges.size(); ++i) {
    const Exchange exchange = own.exchanges[i];
    if (!exchange.counts) continue;
    const Meeting* meeting = meetings_.empty() ? nullptr : &meetings_[attended_[member][i]];
    if (meeting != nullptr && meeting->members < 2) meeting = nullptr;
    Attendance each{exchange, own.patterns[exchange.pattern], meeting};
    if (meeting != nullptr) {
      each.lacks_ranks = !each.pattern.is_message() &&
                         (each.pattern.ranks != kUnknown ? meeting->members < each.pattern.ranks
                                                         : circle_sizes_[member] < own.job_size);
    }
    if (meeting != nullptr && meeting->first_start_ns >= meeting->recorded_since_ns) {
      const int64_t duration_ns = exchange.time.duration_ns();
      const int64_t early_ns = meeting->last_start_ns - exchange.time.start_ns - shifts_ns_[member];
      const bool is_together = ends_together[exchange.pattern];
      each.wait_ns =
          is_together ? duration_ns - meeting->shortest_ns : HeldFor(early_ns, duration_ns);
      each.spread_ns = is_together
                           ? meeting->longest_ns - meeting->shortest_ns
                           : std::max(*each.wait_ns,
                                      HeldFor(meeting->last_start_ns - meeting->start_of_longest_ns,
                                              meeting->longest_ns));
      // The wait comes first, and the exposed time is taken to be in one piece.
      const int64_t hidden_head_ns = duration_ns - exchange.hidden_tail_ns - exchange.exposed_ns;
      each.exposed_wait_ns =
          std::clamp<int64_t>(*each.wait_ns - hidden_head_ns, 0, exchange.exposed_ns);
      // A transfer that the last rank hides is exposed on the others only because they waited.
      if (is_together && meeting->counts) {
        each.exposed_wait_ns = std::max(
            each.exposed_wait_ns,
            std::min(*each.wait_ns, exchange.exposed_ns - meeting->exposed_of_shortest_ns));
      }
    }
    visit(each);
  }
}

std::vector<std::vector<size_t>> Meetings::Circles() const {
  std::vector<size_t> leaders(members_.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&](size_t i) {
    while (leaders[i] != i) i = leaders[i] = leaders[leaders[i]];
    return i;
  };
  for (size_t i = 0; i < members_.size(); ++i) {
    for (const uint32_t meeting : attended_[i]) {
      leaders[leader_of(i)] = leader_of(meetings_[meeting].first_member);
    }
  }
  std::map<size_t, std::vector<size_t>> by_leader;
  for (size_t i = 0; i < members_.size(); ++i) by_leader[leader_of(i)].push_back(i);
  std::vector<std::vector<size_t>> circles;
  for (auto& [leader, circle] : by_leader) {
    if (circle.size() > 1) circles.push_back(std::move(circle));
  }
  return circles;
}

std::vector<std::string> Meetings::Notes() const {
  uint64_t all = 0;
  uint64_t unmatched = 0;
  uint64_t inferred = 0;
  uint64_t partial = 0;
  uint64_t too_early = 0;
  uint64_t unaligned = 0;
  size_t communicating = 0;
  for (size_t i = 0; i < members_.size(); ++i) {
    communicating += members_[i].exchanges.empty() ? 0 : 1;
    ForEachOf(i, [&](const Attendance& each) {
      ++all;
      unmatched += each.meeting == nullptr ? 1 : 0;
      if (each.meeting == nullptr) return;
      inferred += each.meeting->is_inferred ? 1 : 0;
      partial += each.lacks_ranks ? 1 : 0;
      too_early += each.wait_ns ? 0 : 1;
      unaligned += each.wait_ns && each.meeting->has_unaligned_clock ? 1 : 0;
    });
  }
  if (all == 0) return {};
  if (communicating == 1) {
    return {
        "With only one rank, a wait for the others cannot be told from the transfer. Read "
        "the traces of all ranks together."};
  }
  const auto of_all = [&](uint64_t count) {
    return absl::StrCat(NumberText(static_cast<double>(count)), " of the ranks' ",
                        CountOf(all, "collective", "collectives"));
  };
  std::vector<std::string> notes;
  if (inferred > 0) {
    notes.push_back(of_all(inferred) +
                    " were matched by their times, since the traces do not number them.");
  }
  if (unmatched > 0) {
    notes.push_back(absl::StrCat(
        of_all(unmatched), " could not be matched with another rank's, so their waits are unknown.",
        unmatched == all ? " The traces may be of different jobs." : ""));
  }
  if (partial > 0) {
    notes.push_back(
        "In " + of_all(partial) +
        ", the traces may lack a rank that took part. A wait for it counts as transfer.");
  }
  if (unaligned > 0) {
    notes.push_back("The waits in " + of_all(unaligned) +
                    " are right only if the hosts' clocks agree, which the traces cannot confirm.");
  }
  if (too_early > 0) {
    notes.push_back("The waits in " + of_all(too_early) +
                    " are not counted, since they began before another rank's recording did.");
  }
  return notes;
}

}  // namespace klt::viewer::ranks
