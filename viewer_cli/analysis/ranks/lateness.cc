#include "viewer_cli/analysis/ranks/lateness.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <numeric>

namespace klt::viewer::ranks {
namespace {

void AddComputing(const Model& model, std::span<const Place> places,
                  std::span<const Interval> stretches, std::vector<std::vector<Conduct>>& all) {
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, size_t> members;
  for (const Place& place : places)
    members.try_emplace({place.process, place.device}, members.size());
  const std::vector<bool> communicates = FindCommunicationKernels(model);
  std::vector<int64_t> covered_ns(places.size(), INT64_MIN);
  for (const GpuWork& item : model.work) {
    if (!item.is_kernel || communicates[item.detail] || item.timing == Timing::kUntimed) continue;
    const Stream& stream = model.streams[item.stream];
    const size_t member = members.at({stream.process, stream.key.device});
    const Interval more{std::max(covered_ns[member], item.time.start_ns), item.time.end_ns};
    covered_ns[member] = std::max(covered_ns[member], more.end_ns);
    auto next = std::ranges::upper_bound(stretches, more.start_ns, {}, &Interval::end_ns);
    for (; more.duration_ns() > 0 && next != stretches.end() && next->start_ns < more.end_ns;
         ++next) {
      all[member][next - stretches.begin()].computing_ns +=
          std::min(more.end_ns, next->end_ns) - std::max(more.start_ns, next->start_ns);
    }
  }
}

}  // namespace

Lateness::Lateness(const Model& model)
    : places(PlacesOf(model)),
      meetings(std::make_shared<Meetings>(FindMembers(model, FindCollectives(model), places))),
      arrivals(places.size()) {
  struct Waits {
    int64_t least_ns = INT64_MAX;
    int64_t most_ns = -1;
    int64_t total_ns = 0;
    int64_t count = 0;
  };
  absl::flat_hash_map<const Meeting*, uint32_t> numbers;
  std::vector<Waits> waits;
  for (uint32_t member = 0; member < places.size(); ++member) {
    meetings->ForEachOf(member, [&](const Attendance& each) {
      if (each.meeting == nullptr) return;
      const auto [number, is_new] = numbers.try_emplace(each.meeting, gatherings.size());
      if (is_new) {
        gatherings.push_back({each.meeting->members, member, member});
        waits.emplace_back();
      }
      arrivals[member].push_back({each.exchange.time, number->second, each.wait_ns});
      if (!each.wait_ns) return;
      Waits& own = waits[number->second];
      if (*each.wait_ns < own.least_ns) gatherings[number->second].last = member;
      if (*each.wait_ns >= own.most_ns) gatherings[number->second].first = member;
      own = {std::min(own.least_ns, *each.wait_ns), std::max(own.most_ns, *each.wait_ns),
             own.total_ns + *each.wait_ns, own.count + 1};
    });
  }
  for (size_t i = 0; i < waits.size(); ++i) {
    if (waits[i].count < 2) continue;
    gatherings[i].mean_wait_ns =
        1.0 * (waits[i].total_ns - waits[i].least_ns) / (waits[i].count - 1);
  }
}

std::vector<std::vector<Conduct>> Lateness::ConductIn(const Model& model,
                                                      std::span<const Interval> stretches) const {
  std::vector all(places.size(), std::vector<Conduct>(stretches.size()));
  for (uint32_t member = 0; member < places.size(); ++member) {
    std::vector<std::pair<double, int64_t>> worst(stretches.size(), {0, -1});
    for (const Arrival& arrival : arrivals[member]) {
      const Gathering& gathering = gatherings[arrival.gathering];
      // Not its end, which differs a little between the ranks, and may be that of a step.
      const int64_t time_ns =
          std::midpoint(arrival.time.start_ns + arrival.wait_ns.value_or(0), arrival.time.end_ns);
      const size_t i =
          std::ranges::upper_bound(stretches, time_ns, {}, &Interval::end_ns) - stretches.begin();
      if (i == stretches.size() || time_ns < stretches[i].start_ns) continue;
      const std::pair<double, int64_t> own(gathering.last == member ? gathering.mean_wait_ns : 0,
                                           arrival.wait_ns.value_or(0));
      Conduct& conduct = all[member][i];
      conduct.caused_ns += own.first;
      conduct.waited_ns += own.second;
      if (own <= worst[i]) continue;
      worst[i] = own;
      conduct.worst = arrival.time;
    }
  }
  AddComputing(model, places, stretches, all);
  return all;
}

}  // namespace klt::viewer::ranks
