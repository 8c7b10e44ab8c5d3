// How long each rank of a job waited for the others in collectives, in sums that can be compared.
#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <map>

#include "viewer_cli/analysis/diagnosis/job/job_rules.h"

namespace klt::viewer::diagnosis {
namespace {

bool ComparesRanks(const ranks::Attendance& each) {
  return each.spread_ns > 0 && each.meeting->counts;
}

// A rank whose trace is cut, damaged or late has fewer waits, and would pass for the slow one. So
// in each collective of its communicators that it lacks, it is taken to wait as the others did.
class Absences {
 public:
  explicit Absences(size_t circle) : circle_(circle) {}

  void Add(const ranks::Attendance& each) {
    const ranks::Pattern& pattern = each.pattern;
    const size_t present = each.meeting->members;
    // If nothing names the communicator, only that of all ranks can have most of them.
    const bool may_lack_one = pattern.communicator ? present != static_cast<size_t>(pattern.ranks)
                                                   : 2 * present > circle_ && present < circle_;
    if (!may_lack_one || pattern.is_message()) return;
    const int64_t share_ns = each.exposed_wait_ns / static_cast<int64_t>(present);
    by_meeting_[each.meeting] += share_ns;
    by_communicator_[pattern.communicator] += share_ns;
  }

  int64_t AssumedWaitOf(const ranks::Meetings& meetings, size_t member) const {
    if (by_meeting_.empty()) return 0;
    MeanWaits attended;
    meetings.ForEachOf(member, [&](const ranks::Attendance& each) {
      const auto mean = by_meeting_.find(each.meeting);
      attended[each.pattern.communicator] += mean != by_meeting_.end() ? mean->second : 0;
    });
    int64_t assumed_ns = 0;
    for (const auto& [communicator, ns] : attended) {
      const auto all = by_communicator_.find(communicator);
      if (all != by_communicator_.end()) assumed_ns += std::max<int64_t>(all->second - ns, 0);
    }
    return assumed_ns;
  }

 private:
  using MeanWaits = std::map<std::optional<uint64_t>, int64_t>;

  const size_t circle_;
  absl::flat_hash_map<const ranks::Meeting*, int64_t> by_meeting_;
  MeanWaits by_communicator_;
};

// A rank whose communicator is slow is late for the next one, through no fault of its own.
class Excuses {
 public:
  explicit Excuses(const std::vector<ranks::Traffic>& all) {
    for (const ranks::Traffic& each : all) {
      if (!each.usual_transfer_ns) continue;
      usual_ns_[{each.pattern->communicator, each.bytes, each.pattern->operation}] =
          static_cast<int64_t>(*each.usual_transfer_ns);
    }
  }

  int64_t Of(const ranks::Attendance& each) const {
    const auto usual =
        usual_ns_.find({each.pattern.communicator, each.exchange.bytes, each.pattern.operation});
    if (usual == usual_ns_.end() || !each.wait_ns) return 0;
    return std::min(each.exchange.time.duration_ns() - *each.wait_ns - usual->second,
                    each.exchange.exposed_ns - each.exposed_wait_ns);
  }

 private:
  std::map<std::tuple<std::optional<uint64_t>, int64_t, std::string_view>, int64_t> usual_ns_;
};

Waits AddUpWaits(const Job& job, size_t member, const Excuses& excuses, Absences& absences) {
  Waits own{.member = member};
  int64_t all_ns = 0;
  int64_t doubtful_ns = 0;  // It counts only between collectives that compare ranks, if any do.
  job.meetings.ForEachOf(member, [&](const ranks::Attendance& each) {
    own.exposed_ns += each.exchange.exposed_ns;
    if (each.lacks_ranks) doubtful_ns += each.exchange.exposed_ns - each.exposed_wait_ns;
    if (each.wait_ns) own.exposed_transfer_ns += each.exchange.exposed_ns - each.exposed_wait_ns;
    own.has_messages = own.has_messages || each.pattern.is_message();
    all_ns += each.wait_ns.value_or(0);
    own.excused_ns += excuses.Of(each);
    if (!ComparesRanks(each)) return;
    absences.Add(each);
    if (own.meetings == 0) doubtful_ns = 0;
    own.doubtful_ns = doubtful_ns;
    own.ns += each.exposed_wait_ns;
    if (!each.pattern.is_message() && !each.pattern.is_uneven())
      own.plain_ns += each.exposed_wait_ns;
    ++own.meetings;
    own.spread_ns += each.spread_ns;
    own.came_last += each.came_last() ? 1 : 0;
    own.spread_when_last_ns += each.came_last() ? each.spread_ns : 0;
    // How long the others had waited when it came.
    if (const int64_t late_ns = each.spread_ns - each.wait_ns.value_or(0);
        late_ns >= own.example_ns) {
      own.example = each.exchange.time;
      own.example_ns = late_ns;
    }
  });
  if (own.meetings == 0) own.doubtful_ns = doubtful_ns;
  own.excused_ns = std::max<int64_t>(own.excused_ns, 0);
  job.gpus[member].wait_ns = all_ns;
  return own;
}

}  // namespace

std::vector<std::vector<Waits>> WaitsInCollectives(const Job& job) {
  const Excuses excuses(job.traffic);
  std::vector<std::vector<Waits>> circles;
  for (const std::vector<size_t>& members : job.meetings.Circles()) {
    std::vector<Waits>& circle = circles.emplace_back();
    Absences absences(members.size());
    for (const size_t i : members) circle.push_back(AddUpWaits(job, i, excuses, absences));
    for (Waits& own : circle) {
      own.assumed_ns = absences.AssumedWaitOf(job.meetings, own.member);
      own.ns += own.excused_ns + own.assumed_ns;
      own.plain_ns += own.excused_ns + own.assumed_ns;
    }
  }
  return circles;
}

}  // namespace klt::viewer::diagnosis
