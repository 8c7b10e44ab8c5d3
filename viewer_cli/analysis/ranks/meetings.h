// Which collectives of different ranks are the same one, and how long each rank waited in it.
//
// NCCL's hash of the communicator and the sequence number tell that for certain. An import's
// process group and number do once the times show that the ranks are of one job. Otherwise it is
// inferred, and a pair is accepted only if both have the same operation and size, ran at the same
// time and ended together.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "viewer_cli/analysis/ranks/members.h"

namespace klt::viewer::ranks {

// One collective, as all its ranks saw it. Times are Unix times on the aligned clocks.
struct Meeting {
  int64_t first_start_ns = INT64_MAX;
  int64_t last_start_ns = INT64_MIN;
  int64_t end_ns = 0;  // On the first member that was added.
  int64_t shortest_ns = INT64_MAX;
  int64_t exposed_of_shortest_ns = 0;
  int64_t longest_ns = 0;
  int64_t start_of_longest_ns = 0;
  int64_t recorded_since_ns = INT64_MIN;  // On all its members.
  int64_t bytes = kUnknown;
  int64_t sequence = kUnknown;
  uint32_t members = 0;
  uint32_t first_member = 0;
  uint32_t last_member = 0;  // That was added.
  bool counts = true;        // On all its members.
  bool is_inferred = false;  // From times alone.
  bool has_unaligned_clock = false;
};

struct Attendance {
  Exchange exchange;
  const Pattern& pattern;
  const Meeting* meeting;  // Null if no other rank's collective matches it.
  // Also missing if it began before another rank's recording did, so that its cause is not known.
  std::optional<int64_t> wait_ns{};
  int64_t exposed_wait_ns = 0;
  int64_t spread_ns = 0;  // The longest wait of any rank in it.
  // The traces may lack a rank that took part, and a wait for that rank passes for transfer.
  bool lacks_ranks = true;

  bool came_last() const { return wait_ns && spread_ns > 0 && 10 * *wait_ns <= spread_ns; }
};

class Meetings {
 public:
  explicit Meetings(std::vector<Member> members);

  // In the order in which they were given.
  const std::vector<Member>& members() const { return members_; }
  // Visits those of the member's collectives that count, in order.
  void ForEachOf(size_t member, const std::function<void(const Attendance&)>& visit) const;
  // What is added to the times of the member's trace to put them on the first member's axis.
  int64_t ShiftOf(size_t member) const { return shifts_ns_[member] - shifts_ns_.front(); }
  // By clock: how far its time of day is behind, if collectives tell.
  const std::map<std::string, int64_t>& corrections() const { return corrections_; }
  // The sets of members that meet each other, directly or not.
  std::vector<std::vector<size_t>> Circles() const;
  // On what could not be matched, and how the rest was.
  std::vector<std::string> Notes() const;

 private:
  class Matcher;

  std::vector<Member> members_;
  std::vector<int64_t> shifts_ns_;          // To aligned Unix time.
  std::vector<Packed<uint32_t>> attended_;  // By member and exchange: its meeting.
  std::vector<size_t> circle_sizes_;        // By member.
  std::vector<Meeting> meetings_;
  std::map<std::string, int64_t> corrections_;
};

}  // namespace klt::viewer::ranks
