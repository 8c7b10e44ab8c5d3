#include "viewer_cli/analysis/ranks/meetings.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <deque>
#include <numeric>

#include "viewer_cli/analysis/ranks/clock_offset.h"
#include "viewer_cli/model/statistics.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::ranks {
namespace {

// A root may have finished before another rank begins, and so may the sender of a message.
bool EndsTogether(const Pattern& pattern) {
  const std::string& name = pattern.operation;
  return !pattern.has_peer() && name != "Broadcast" && name != "Reduce" && name != "Gather" &&
         name != "Scatter";
}

bool HasEqualSizes(const Pattern& pattern) { return !pattern.is_uneven() && !pattern.is_message(); }

Interval Shifted(Interval time, int64_t ns) { return {time.start_ns + ns, time.end_ns + ns}; }

}  // namespace

class Meetings::Matcher {
 public:
  explicit Matcher(Meetings& all) : all_(all) {}

  // The members share a clock.
  void Add(const std::vector<size_t>& members) {
    const std::optional<int64_t> offset_ns = OffsetOf(members);
    const std::string& clock = all_.members_[members.front()].clock;
    if (offset_ns && !clock.empty()) all_.corrections_[clock] = *offset_ns;
    for (const size_t i : members) {
      all_.shifts_ns_[i] += offset_ns.value_or(0);
      AddExchanges(static_cast<uint32_t>(i));
    }
  }

 private:
  // Where a pattern's meetings are looked for.
  struct Channels {
    uint32_t own = 0;   // If it receives, that of the receiving.
    uint32_t sent = 0;  // If it both receives and sends.
    bool is_numbered = false;
  };
  using Number = std::tuple<uint32_t, int64_t, uint32_t>;  // A channel, a sequence and a replay.

  std::vector<Channels> ChannelsOf(const Member& member) {
    std::vector<Channels> all;
    for (const Pattern& each : member.patterns) {
      const bool is_numbered = each.communicator && each.process_group.empty() &&
                               (!each.is_of_graph || member.has_all_replays) &&
                               (!each.has_peer() || each.rank != kUnknown);
      const auto channel = [&](int64_t from, int64_t to) {
        if (!is_numbered && from > to) std::swap(from, to);
        const auto [entry, is_new] =
            channels_.try_emplace({each.communicator, is_numbered ? std::nullopt : member.job_size,
                                   each.has_peer() ? "" : each.operation, from, to},
                                  ends_.size());
        if (is_new) ends_.emplace_back();
        return entry->second;
      };
      const uint32_t sent = each.destination != kUnknown ? channel(each.rank, each.destination)
                                                         : channel(kUnknown, kUnknown);
      all.push_back(
          {each.source != kUnknown ? channel(each.source, each.rank) : sent, sent, is_numbered});
    }
    return all;
  }

  std::optional<int64_t> OffsetOf(const std::vector<size_t>& members) {
    std::vector<double> together_ns;
    std::vector<Sighting> sightings;
    for (const size_t i : members) {
      const Member& member = all_.members_[i];
      const std::vector<Channels> channels = ChannelsOf(member);
      const bool wants_sightings = sightings.empty();
      for (const Exchange& each : member.exchanges) {
        if (!EndsTogether(member.patterns[each.pattern])) continue;
        const Channels& channel = channels[each.pattern];
        const Interval time = Shifted(each.time, member.origin_unix_ns);
        const auto known = numbered_.find(Number{channel.own, each.sequence, each.replay});
        if (known != numbered_.end()) {
          together_ns.push_back(
              static_cast<double>(all_.meetings_[known->second].end_ns - time.end_ns));
        } else if (wants_sightings && !ends_[channel.own].empty()) {
          sightings.push_back({time, &ends_[channel.own]});
        }
      }
    }
    if (const std::optional<double> ns = Median(together_ns)) return static_cast<int64_t>(*ns);
    return InferOffset(sightings);
  }

  void AddExchanges(uint32_t index) {
    const Member& member = all_.members_[index];
    const std::vector<Channels> channels = ChannelsOf(member);
    for (const Exchange& each : member.exchanges) {
      const Channels& channel = channels[each.pattern];
      const Interval time = Shifted(each.time, all_.shifts_ns_[index]);
      const bool is_numbered = channel.is_numbered && each.sequence != kUnknown;
      const uint32_t meeting = is_numbered ? Numbered({channel.own, each.sequence, each.replay})
                                           : Inferred(index, each, time, ends_[channel.own]);
      Attend(index, each, time, all_.meetings_[meeting]);
      all_.attended_[index].push_back(meeting);
      if (is_numbered && channel.sent != channel.own && each.send_sequence != kUnknown) {
        const uint32_t other = Numbered({channel.sent, each.send_sequence, each.replay});
        Attend(index, each, time, all_.meetings_[other]);
      }
    }
    all_.attended_[index].Close();
  }

  uint32_t Numbered(const Number& number) {
    const auto [entry, is_new] = numbered_.try_emplace(number, all_.meetings_.size());
    if (is_new) all_.meetings_.emplace_back();
    return entry->second;
  }

  uint32_t Inferred(uint32_t index, const Exchange& exchange, Interval time, Ends& ends) {
    constexpr int kMostNeighbours = 16;
    auto next = ends.lower_bound(time.end_ns);
    for (int i = 0; i < kMostNeighbours && next != ends.begin(); ++i) --next;
    std::optional<std::pair<int64_t, uint32_t>> nearest;
    for (int i = 0; i < 2 * kMostNeighbours && next != ends.end(); ++i, ++next) {
      const std::pair found(std::abs(next->first - time.end_ns), next->second);
      if ((!nearest || found < nearest) &&
          Fits(index, exchange, time, all_.meetings_[found.second]))
        nearest = found;
    }
    if (nearest) return nearest->second;
    all_.meetings_.push_back({.is_inferred = true});
    return ends.emplace(time.end_ns, all_.meetings_.size() - 1)->second;
  }

  bool Fits(uint32_t index, const Exchange& exchange, Interval time, const Meeting& meeting) const {
    constexpr int64_t kClockErrorNs = 10'000;
    const Member& member = all_.members_[index];
    const Member& other = all_.members_[meeting.last_member];
    const Pattern& pattern = member.patterns[exchange.pattern];
    const auto agree = [](int64_t a, int64_t b) { return a == b || std::min(a, b) == kUnknown; };
    if (meeting.last_member == index || meeting.members == pattern.ranks ||
        (member.rank && member.rank == other.rank && member.device == other.device) ||
        (pattern.has_peer() && meeting.members == 2) ||
        (HasEqualSizes(pattern) && !agree(exchange.bytes, meeting.bytes)) ||
        (!pattern.has_peer() && !agree(exchange.sequence, meeting.sequence))) {
      return false;
    }
    const bool overlap = std::max(time.start_ns, meeting.last_start_ns) <=
                         std::min(time.end_ns, meeting.end_ns) + kClockErrorNs;
    // Within one communicator or one pair, a collective that overlaps another of its kind is it.
    return overlap && (pattern.communicator || member.job_size == 2 ||
                       std::abs(time.end_ns - meeting.end_ns) <=
                           ToleranceOf(std::max(time.duration_ns(), meeting.longest_ns)));
  }

  void Attend(uint32_t index, const Exchange& exchange, Interval time, Meeting& meeting) const {
    if (meeting.members++ == 0) {
      meeting.first_member = index;
      meeting.end_ns = time.end_ns;
      meeting.bytes = exchange.bytes;
      meeting.sequence = exchange.sequence;
    }
    meeting.last_member = index;
    meeting.first_start_ns = std::min(meeting.first_start_ns, time.start_ns);
    meeting.last_start_ns = std::max(meeting.last_start_ns, time.start_ns);
    meeting.shortest_ns = std::min(meeting.shortest_ns, time.duration_ns());
    meeting.longest_ns = std::max(meeting.longest_ns, time.duration_ns());
    meeting.counts = meeting.counts && exchange.counts;
    const std::vector<Interval>& windows = all_.members_[index].windows;
    const auto later =
        std::ranges::upper_bound(windows, exchange.time.start_ns, {}, &Interval::start_ns);
    if (later == windows.begin()) return;
    meeting.recorded_since_ns =
        std::max(meeting.recorded_since_ns, later[-1].start_ns + all_.shifts_ns_[index]);
  }

  Meetings& all_;
  absl::flat_hash_map<
      std::tuple<std::optional<uint64_t>, std::optional<uint32_t>, std::string, int64_t, int64_t>,
      uint32_t>
      channels_;
  std::deque<Ends> ends_;  // By channel: its inferred meetings.
  absl::flat_hash_map<Number, uint32_t> numbered_;
};

Meetings::Meetings(std::vector<Member> members)
    : members_(std::move(members)), attended_(members_.size()) {
  std::vector<std::vector<size_t>> by_clock;
  std::map<std::string, size_t> places;
  for (size_t i = 0; i < members_.size(); ++i) {
    const Member& member = members_[i];
    shifts_ns_.push_back(member.origin_unix_ns);
    const size_t place = member.clock.empty()
                             ? by_clock.size()
                             : places.try_emplace(member.clock, by_clock.size()).first->second;
    if (place == by_clock.size()) by_clock.emplace_back();
    by_clock[place].push_back(i);
  }
  if (members_.size() < 2) return;
  Matcher matcher(*this);
  for (const std::vector<size_t>& together : by_clock) matcher.Add(together);
}

// The rank that came last to a collective that ends together has the shortest, and the others
// waited for the difference. That compares only durations, so it holds however the clocks drift.
void Meetings::ForEachOf(size_t member, const std::function<void(const Attendance&)>& visit) const {
  const Member& own = members_[member];
  std::vector<bool> ends_together;
  ends_together.reserve(own.patterns.size());
  for (const Pattern& pattern : own.patterns) ends_together.push_back(EndsTogether(pattern));
  for (size_t i = 0; i < own.exchanges.size(); ++i) {
    const Exchange exchange = own.exchanges[i];
    if (!exchange.counts) continue;
    const Meeting* meeting = meetings_.empty() ? nullptr : &meetings_[attended_[member][i]];
    if (meeting != nullptr && meeting->members < 2) meeting = nullptr;
    Attendance each{exchange, own.patterns[exchange.pattern], meeting};
    if (meeting != nullptr) {
      each.lacks_ranks = !each.pattern.is_message() &&
                         (each.pattern.ranks != kUnknown ? meeting->members < each.pattern.ranks
                                                         : members_.size() < own.job_size);
    }
    if (meeting != nullptr && meeting->first_start_ns >= meeting->recorded_since_ns) {
      const int64_t duration_ns = exchange.time.duration_ns();
      const int64_t early_ns = meeting->last_start_ns - exchange.time.start_ns - shifts_ns_[member];
      const bool is_together = ends_together[exchange.pattern];
      // A small message is buffered, so its sender may be done long before the receiver comes.
      const int64_t held_ns = early_ns > 2 * duration_ns ? 0 : std::min(early_ns, duration_ns);
      each.wait_ns = is_together ? duration_ns - meeting->shortest_ns : held_ns;
      each.spread_ns = is_together ? meeting->longest_ns - meeting->shortest_ns
                                   : std::min(meeting->last_start_ns - meeting->first_start_ns,
                                              meeting->longest_ns);
      // The wait comes first, and the exposed time is taken to be in one piece.
      const int64_t hidden_head_ns = duration_ns - exchange.hidden_tail_ns - exchange.exposed_ns;
      each.exposed_wait_ns =
          std::clamp<int64_t>(*each.wait_ns - hidden_head_ns, 0, exchange.exposed_ns);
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
  size_t communicating = 0;
  for (size_t i = 0; i < members_.size(); ++i) {
    communicating += members_[i].exchanges.empty() ? 0 : 1;
    ForEachOf(i, [&](const Attendance& each) {
      ++all;
      unmatched += each.meeting == nullptr ? 1 : 0;
      inferred += each.meeting != nullptr && each.meeting->is_inferred ? 1 : 0;
      partial += each.meeting != nullptr && each.lacks_ranks ? 1 : 0;
      too_early += each.meeting != nullptr && !each.wait_ns ? 1 : 0;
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
  if (too_early > 0) {
    notes.push_back("The waits in " + of_all(too_early) +
                    " are not counted, since they began before another rank's recording did.");
  }
  return notes;
}

}  // namespace klt::viewer::ranks
