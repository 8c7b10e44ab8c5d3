#include "viewer_cli/analysis/ranks/traffic.h"

#include <algorithm>
#include <tuple>

namespace klt::viewer::ranks {
namespace {

// Fewer launches may have been slow for having been the first.
constexpr uint64_t kFewestLaunches = 3;
constexpr double kSlowFactor = 1.5;

// By member: a number that is the same for those of one job. The ranks of one job need not all
// meet, so that tells jobs apart only where a rank or the job's size shows that there are several.
std::vector<size_t> JobsOf(const Meetings& meetings) {
  const std::vector<Member>& members = meetings.members();
  std::vector<size_t> jobs(members.size());
  std::map<uint32_t, const Member*> by_rank;
  std::set<std::optional<uint32_t>> sizes;
  const bool are_several = std::ranges::any_of(members, [&](const Member& each) {
    if (!each.rank || each.exchanges.empty()) return false;
    sizes.insert(each.job_size);
    const Member& known = *by_rank.try_emplace(*each.rank, &each).first->second;
    return known.pid != each.pid || known.windows != each.windows || sizes.size() > 1;
  });
  if (!are_several) return jobs;
  size_t job = 0;
  for (const std::vector<size_t>& circle : meetings.Circles()) {
    ++job;
    for (const size_t i : circle) jobs[i] = job;
  }
  return jobs;
}

void FindSlowCommunicators(const Meetings& meetings, std::vector<Traffic>& all) {
  const std::vector<size_t> jobs = JobsOf(meetings);
  std::map<std::tuple<size_t, std::string, int64_t, int64_t>, std::vector<Traffic*>> alike;
  for (Traffic& each : all) {
    const Pattern& pattern = *each.pattern;
    if (pattern.communicator && each.bytes != kUnknown && !pattern.is_message() &&
        each.matched >= kFewestLaunches * each.members.size()) {
      alike[{jobs[each.members.front()], pattern.operation, pattern.ranks, each.bytes}].push_back(
          &each);
    }
  }
  for (auto& [key, peers] : alike) {
    std::ranges::sort(peers, {}, &Traffic::transfer_of_one_ns);
    const double usual_ns = peers[(peers.size() - 1) / 2]->transfer_of_one_ns();
    for (Traffic* each : peers) {
      if (each->transfer_of_one_ns() > kSlowFactor * usual_ns) each->usual_transfer_ns = usual_ns;
    }
  }
}

}  // namespace

std::optional<bool> Traffic::IsSurelySlow() const {
  if (!usual_transfer_ns) return false;
  if (matched - doubtful < kFewestLaunches * members.size()) return std::nullopt;
  return 1.0 * (transfer_ns - doubtful_ns) >
         kSlowFactor * *usual_transfer_ns * (matched - doubtful);
}

void Traffic::Add(const Traffic& more) {
  if (pattern == nullptr || 1.0 * more.exposed_ns * launches > 1.0 * exposed_ns * more.launches)
    pattern = more.pattern;
  bytes = more.bytes;
  for (const size_t member : more.members) {
    if (members.empty() || members.back() != member) members.push_back(member);
  }
  algorithms.insert(more.algorithms.begin(), more.algorithms.end());
  protocols.insert(more.protocols.begin(), more.protocols.end());
  launches += more.launches;
  operations += more.operations;
  matched += more.matched;
  wait_ns += more.wait_ns;
  transfer_ns += more.transfer_ns;
  doubtful += more.doubtful;
  doubtful_ns += more.doubtful_ns;
  total_ns += more.total_ns;
  exposed_ns += more.exposed_ns;
  exposed_wait_ns += more.exposed_wait_ns;
}

std::vector<Traffic> SumUpTraffic(const Meetings& meetings) {
  std::map<std::tuple<std::string_view, std::optional<uint64_t>, int64_t>, Traffic> by_key;
  for (size_t member = 0; member < meetings.members().size(); ++member) {
    std::map<std::pair<uint32_t, int64_t>, Traffic> own;
    meetings.ForEachOf(member, [&](const Attendance& each) {
      const Exchange& exchange = each.exchange;
      Traffic& sum = own[{exchange.pattern, exchange.bytes}];
      sum.pattern = &each.pattern;
      ++sum.launches;
      sum.operations += exchange.operations;
      sum.total_ns += exchange.time.duration_ns();
      sum.exposed_ns += exchange.exposed_ns;
      if (!each.wait_ns) return;
      ++sum.matched;
      sum.wait_ns += *each.wait_ns;
      sum.transfer_ns += exchange.time.duration_ns() - *each.wait_ns;
      sum.exposed_wait_ns += each.exposed_wait_ns;
      if (!each.lacks_ranks) return;
      ++sum.doubtful;
      sum.doubtful_ns += exchange.time.duration_ns() - *each.wait_ns;
    });
    for (auto& [key, sum] : own) {
      const Pattern& pattern = *sum.pattern;
      sum.bytes = key.second;
      sum.members = {member};
      if (!pattern.algorithm.empty()) sum.algorithms = {pattern.algorithm};
      if (!pattern.protocol.empty()) sum.protocols = {pattern.protocol};
      by_key[{pattern.operation, pattern.communicator, sum.bytes}].Add(sum);
    }
  }
  std::vector<Traffic> all;
  all.reserve(by_key.size());
  for (auto& [key, sum] : by_key) all.push_back(std::move(sum));
  std::ranges::stable_sort(all, std::greater(), &Traffic::total_ns);
  FindSlowCommunicators(meetings, all);
  return all;
}

}  // namespace klt::viewer::ranks
