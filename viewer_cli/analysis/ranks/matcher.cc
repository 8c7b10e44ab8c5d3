// Aligns the members' clocks, and sorts their collectives into meetings.
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <deque>
#include <iterator>
#include <utility>

#include "viewer_cli/analysis/ranks/clock_offset.h"
#include "viewer_cli/analysis/ranks/meetings.h"
#include "viewer_cli/model/statistics.h"

namespace klt::viewer::ranks {
namespace {

bool Aligns(const Pattern& pattern, bool of_messages) {
  return of_messages ? pattern.has_peer() : pattern.ends_together();
}

// A message ends on both sides together only if one of them waited for the other.
bool HasWaited(int64_t duration_ns, int64_t least_ns) {
  return duration_ns > 2 * least_ns + 100'000;
}

bool KnowsCommunicator(const Member& member, const Pattern& pattern) {
  return pattern.communicator || member.job_size == 2;
}

bool HasEqualSizes(const Pattern& pattern) { return !pattern.is_uneven() && !pattern.is_message(); }

Interval Shifted(Interval time, int64_t ns) { return {time.start_ns + ns, time.end_ns + ns}; }

}  // namespace

class Meetings::Matcher {
 public:
  explicit Matcher(Meetings& all) : all_(all) {
    for (const Member& member : all.members_) {
      if (std::ranges::none_of(member.patterns, &Pattern::has_peer)) continue;
      for (const Exchange& each : member.exchanges) {
        if (member.patterns[each.pattern].has_peer())
          shortest_message_ns_ = std::min(shortest_message_ns_, each.time.duration_ns());
      }
    }
  }

  // The members share a clock.
  void Add(const std::vector<size_t>& members) {
    const std::optional<Offset> offset = OffsetOf(members);
    const std::string& clock = all_.members_[members.front()].clock;
    if (offset && !clock.empty()) all_.corrections_[clock] = offset->ns;
    const size_t of_other_clocks = all_.meetings_.size();
    for (const size_t i : members) {
      all_.shifts_ns_[i] += offset ? offset->ns : 0;
      AddExchanges(static_cast<uint32_t>(i), offset && offset->fits_numbers);
      if (offset) continue;
      for (const uint32_t meeting : all_.attended_[i]) {
        if (meeting < of_other_clocks) all_.meetings_[meeting].has_unaligned_clock = true;
      }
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
  using MeetingSet = absl::flat_hash_set<uint32_t>;
  struct Twins {
    MeetingSet meetings{};
    std::vector<uint32_t> latest{};  // Members whose meetings join those once another one comes.
  };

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

  // Those that the same rank attended in another job, or in another cycle of a profiler.
  const MeetingSet& MeetingsOfTwins(const Member& member) {
    Twins& twins = twins_[{member.rank, member.device}];
    for (const uint32_t twin : std::exchange(twins.latest, {})) {
      for (const uint32_t meeting : all_.attended_[twin]) twins.meetings.insert(meeting);
    }
    return twins.meetings;
  }

  // How much later each numbered collective ended on the earlier members.
  std::vector<double> NumberedOffsets(const std::vector<size_t>& members, bool of_messages) {
    std::vector<double> offsets_ns;
    for (const size_t i : members) {
      const Member& member = all_.members_[i];
      const std::vector<Channels> channels = ChannelsOf(member);
      for (const Exchange& each : member.exchanges) {
        if (!Aligns(member.patterns[each.pattern], of_messages)) continue;
        const auto known =
            numbered_.find(Number{channels[each.pattern].own, each.sequence, each.replay});
        if (known == numbered_.end()) continue;
        const Meeting& meeting = all_.meetings_[known->second];
        const auto [shorter_ns, longer_ns] =
            std::minmax({each.time.duration_ns(), meeting.longest_ns});
        if (of_messages && !HasWaited(longer_ns, shorter_ns)) continue;
        offsets_ns.push_back(
            static_cast<double>(meeting.end_ns - each.time.end_ns - member.origin_unix_ns));
      }
    }
    return offsets_ns;
  }

  // `open` holds, by channel, the candidates of a member to which some meetings are closed.
  void AddSightings(const Member& member, bool of_messages, std::map<uint32_t, Ends>& open,
                    std::vector<Sighting>& sightings) {
    const MeetingSet& closed = MeetingsOfTwins(member);
    const std::vector<Channels> channels = ChannelsOf(member);
    for (const Exchange& each : member.exchanges) {
      if (!Aligns(member.patterns[each.pattern], of_messages) ||
          (of_messages && !HasWaited(each.time.duration_ns(), shortest_message_ns_)))
        continue;
      const uint32_t channel = channels[each.pattern].own;
      if (!closed.empty() && !open.contains(channel)) {
        Ends& ends = open[channel];
        std::ranges::copy_if(ends_[channel], std::inserter(ends, ends.end()),
                             [&](const auto& end) { return !closed.contains(end.second); });
      }
      const Ends& candidates = closed.empty() ? ends_[channel] : open[channel];
      if (candidates.empty()) continue;
      const Interval time = Shifted(each.time, member.origin_unix_ns);
      const std::optional<uint32_t> namesake = NamesakeOf(channel, each, time, closed);
      sightings.push_back(
          {time, &candidates, KnowsCommunicator(member, member.patterns[each.pattern]),
           namesake ? std::optional(all_.meetings_[*namesake].end_ns) : std::nullopt});
    }
  }

  // The other way round, for a stage that never waits: the messages for which its peers did.
  void AddSightingsOfPeers(const Member& member, std::map<uint32_t, Ends>& own,
                           std::vector<Sighting>& sightings) {
    const MeetingSet& closed = MeetingsOfTwins(member);
    const std::vector<Channels> channels = ChannelsOf(member);
    for (const Exchange& each : member.exchanges) {
      if (member.patterns[each.pattern].has_peer())
        own[channels[each.pattern].own].emplace(each.time.end_ns + member.origin_unix_ns, 0);
    }
    for (const auto& [channel, candidates] : own) {
      for (const auto& [end_ns, number] : ends_[channel]) {
        const Meeting& meeting = all_.meetings_[number];
        if (meeting.members == 1 && !closed.contains(number) &&
            HasWaited(meeting.longest_ns, shortest_message_ns_)) {
          sightings.push_back({{meeting.start_of_longest_ns, end_ns}, &candidates});
        }
      }
    }
  }

  // The stages of a pipeline may have only messages in common.
  std::optional<Offset> OffsetOf(const std::vector<size_t>& members) {
    if (all_.meetings_.empty()) return std::nullopt;
    for (const bool of_messages : {false, true}) {
      if (const std::optional<double> ns = Median(NumberedOffsets(members, of_messages)))
        return Offset{static_cast<int64_t>(*ns)};
      std::deque<std::map<uint32_t, Ends>> candidates;
      std::vector<Sighting> own;
      std::vector<Sighting> of_peers;
      for (const size_t i : members) {
        const Member& member = all_.members_[i];
        AddSightings(member, of_messages, candidates.emplace_back(), own);
        if (of_messages) AddSightingsOfPeers(member, candidates.emplace_back(), of_peers);
      }
      if (of_peers.size() > own.size()) {
        if (const std::optional<Offset> back = InferOffset(std::move(of_peers)))
          return Offset{-back->ns};
      }
      if (!own.empty()) return InferOffset(std::move(own));
    }
    return std::nullopt;
  }

  // Of the inferred meetings that have its number, the nearest.
  std::optional<uint32_t> NamesakeOf(uint32_t channel, const Exchange& exchange, Interval time,
                                     const MeetingSet& closed) const {
    const auto all = namesakes_.find({channel, exchange.sequence});
    if (all == namesakes_.end()) return std::nullopt;
    std::optional<std::pair<int64_t, uint32_t>> nearest;
    for (const uint32_t meeting : all->second) {
      const std::pair found(std::abs(all_.meetings_[meeting].end_ns - time.end_ns), meeting);
      if (!closed.contains(meeting) && (!nearest || found < nearest)) nearest = found;
    }
    return nearest ? std::optional(nearest->second) : std::nullopt;
  }

  void AddExchanges(uint32_t index, bool trusts_numbers) {
    const Member& member = all_.members_[index];
    const MeetingSet& closed = MeetingsOfTwins(member);
    const std::vector<Channels> channels = ChannelsOf(member);
    const Packed<Exchange>& all = member.exchanges;
    const int64_t namesake_reach_ns =
        trusts_numbers && !all.empty()
            ? MostMissOver(all[all.size() - 1].time.end_ns - all[0].time.start_ns)
            : 0;
    for (const Exchange& each : all) {
      const Channels& channel = channels[each.pattern];
      const Interval time = Shifted(each.time, all_.shifts_ns_[index]);
      const bool is_numbered = channel.is_numbered && each.sequence != kUnknown;
      const uint32_t meeting =
          is_numbered ? Numbered({channel.own, each.sequence, each.replay})
                      : Inferred(index, each, time, channel.own, closed, namesake_reach_ns);
      Attend(index, each, time, all_.meetings_[meeting]);
      all_.attended_[index].push_back(meeting);
      if (is_numbered && channel.sent != channel.own && each.send_sequence != kUnknown) {
        const uint32_t other = Numbered({channel.sent, each.send_sequence, each.replay});
        Attend(index, each, time, all_.meetings_[other]);
      }
    }
    all_.attended_[index].Close();
    if (member.rank) twins_[{member.rank, member.device}].latest.push_back(index);
  }

  uint32_t Numbered(const Number& number) {
    const auto [entry, is_new] = numbered_.try_emplace(number, all_.meetings_.size());
    if (is_new) all_.meetings_.emplace_back();
    return entry->second;
  }

  uint32_t Inferred(uint32_t index, const Exchange& exchange, Interval time, uint32_t channel,
                    const MeetingSet& closed, int64_t namesake_reach_ns) {
    constexpr int kMostNeighbours = 16;
    const Member& member = all_.members_[index];
    const Pattern& pattern = member.patterns[exchange.pattern];
    Ends& ends = ends_[channel];
    auto next = ends.lower_bound(time.end_ns);
    for (int i = 0; i < kMostNeighbours && next != ends.begin(); ++i) --next;
    std::optional<std::pair<int64_t, uint32_t>> nearest;
    for (int i = 0; i < 2 * kMostNeighbours && next != ends.end(); ++i, ++next) {
      const std::pair found(std::abs(next->first - time.end_ns), next->second);
      const Meeting& meeting = all_.meetings_[found.second];
      if ((!nearest || found < nearest) && !closed.contains(found.second) &&
          HasRoomFor(index, exchange, meeting) &&
          ((found.first < namesake_reach_ns && !meeting.is_inferred &&
            exchange.sequence != kUnknown) ||
           RanTogether(member, pattern, time, meeting))) {
        nearest = found;
      }
    }
    if (nearest) return nearest->second;
    const bool has_number =
        exchange.sequence != kUnknown && !pattern.process_group.empty() && !pattern.has_peer();
    const auto meeting = static_cast<uint32_t>(all_.meetings_.size());
    all_.meetings_.push_back({.is_inferred = !has_number});
    if (has_number) namesakes_[{channel, exchange.sequence}].push_back(meeting);
    return ends.emplace(time.end_ns, meeting)->second;
  }

  bool HasRoomFor(uint32_t index, const Exchange& exchange, const Meeting& meeting) const {
    const Pattern& pattern = all_.members_[index].patterns[exchange.pattern];
    const auto agree = [](int64_t a, int64_t b) { return a == b || std::min(a, b) == kUnknown; };
    return meeting.last_member != index && meeting.members != pattern.ranks &&
           (pattern.has_peer() ? meeting.members < 2
                               : agree(exchange.sequence, meeting.sequence)) &&
           (!HasEqualSizes(pattern) || agree(exchange.bytes, meeting.bytes));
  }

  static bool RanTogether(const Member& member, const Pattern& pattern, Interval time,
                          const Meeting& meeting) {
    constexpr int64_t kClockErrorNs = 10'000;
    const bool overlap = std::max(time.start_ns, meeting.last_start_ns) <=
                         std::min(time.end_ns, meeting.end_ns) + kClockErrorNs;
    // Within one communicator or one pair, a collective that overlaps another of its kind is it.
    return overlap && (KnowsCommunicator(member, pattern) ||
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
    if (time.duration_ns() < meeting.shortest_ns) {
      meeting.shortest_ns = time.duration_ns();
      meeting.exposed_of_shortest_ns = exchange.exposed_ns;
    }
    if (time.duration_ns() >= meeting.longest_ns) {
      meeting.longest_ns = time.duration_ns();
      meeting.start_of_longest_ns = time.start_ns;
    }
    meeting.counts = meeting.counts && exchange.counts;
    const std::vector<Interval>& windows = all_.members_[index].windows;
    const auto later =
        std::ranges::upper_bound(windows, exchange.time.start_ns, {}, &Interval::start_ns);
    if (later == windows.begin()) return;
    meeting.recorded_since_ns =
        std::max(meeting.recorded_since_ns, later[-1].start_ns + all_.shifts_ns_[index]);
  }

  Meetings& all_;
  int64_t shortest_message_ns_ = INT64_MAX / 4;
  absl::flat_hash_map<
      std::tuple<std::optional<uint64_t>, std::optional<uint32_t>, std::string, int64_t, int64_t>,
      uint32_t>
      channels_;
  std::deque<Ends> ends_;  // By channel: its inferred meetings.
  absl::flat_hash_map<Number, uint32_t> numbered_;
  // By channel and sequence: the meetings of process groups, whose numbers other jobs have too.
  absl::flat_hash_map<std::pair<uint32_t, int64_t>, std::vector<uint32_t>> namesakes_;
  std::map<std::pair<std::optional<uint32_t>, uint32_t>, Twins> twins_;  // By rank and device.
};

Meetings::Meetings(std::vector<Member> members)
    : members_(std::move(members)), attended_(members_.size()), circle_sizes_(members_.size()) {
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
  for (const std::vector<size_t>& circle : Circles()) {
    for (const size_t i : circle) circle_sizes_[i] = circle.size();
  }
}

}  // namespace klt::viewer::ranks
