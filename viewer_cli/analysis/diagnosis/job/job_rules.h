// The rules that compare the ranks of a job.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "viewer_cli/analysis/diagnosis/job/part.h"
#include "viewer_cli/analysis/ranks/traffic.h"

namespace klt::viewer::diagnosis {

inline constexpr const char* kReadAllRanks = "Read the traces of all ranks together.";

// The lists go with each other.
struct Job {
  const ranks::Meetings& meetings;
  const std::vector<ranks::Traffic> traffic;
  std::vector<GpuBreakdown>& gpus;
  const std::vector<Costs>& costs;

  const std::vector<ranks::Member>& members() const { return meetings.members(); }
  // Of the members that have one.
  std::vector<uint32_t> RanksOf(std::span<const size_t> some) const;
  Moment MomentOf(size_t member, Interval time) const {
    return {members()[member].rank.value_or(members()[member].pid), time};
  }
};

// How a member waited for the others.
struct Waits {
  size_t member = 0;
  int64_t ns = 0;
  // Outside messages and exchanges of experts, whose waits are often nobody's fault.
  int64_t plain_ns = 0;
  // Both include two times that it is not to be blamed for: what its slow communicators added, and
  // what the others waited in collectives that its trace lacks.
  int64_t excused_ns = 0;
  int64_t assumed_ns = 0;
  int64_t doubtful_ns = 0;  // Exposed transfers that may be waits for ranks without a trace.
  int64_t exposed_ns = 0;   // Of all its collectives.
  int64_t exposed_transfer_ns = 0;  // Of those whose waits are known.
  bool has_messages = false;
  uint64_t meetings = 0;  // In which someone waited.
  uint64_t came_last = 0;
  int64_t spread_ns = 0;  // The longest waits in them.
  int64_t spread_when_last_ns = 0;
  // The collective for which it came latest, or without collectives its longest pause.
  Interval example{};
  int64_t example_ns = 0;

  int64_t seen_ns() const { return ns - excused_ns - assumed_ns; }
  int64_t seen_plain_ns() const { return plain_ns - excused_ns - assumed_ns; }
};

// For each set of members that wait for each other.
std::vector<std::vector<Waits>> WaitsInCollectives(const Job& job);

// When the last rank finished each item, while the ranks have the same items and one clock.
class LastEnds {
 public:
  // Takes the ends away.
  void Add(const ranks::Member& member, CpuMeetings& lane);
  // Nothing unless they do.
  std::optional<int64_t> Of(uint32_t item) const;

 private:
  std::optional<std::string> clock_;
  std::vector<int64_t> unix_ns_;
};

// For a job without collectives. Moves the waits from the CPU's time to Part::kOtherRank.
std::vector<Waits> WaitsOnCpus(const Job& job, const std::vector<CpuMeetings>& lanes,
                               const LastEnds& last_ends);

// These leave the speed-ups to the caller, and give the saving of all members together.
std::optional<Finding> StragglerRank(const Job& job, const std::vector<Waits>& circle,
                                     std::vector<std::string>& notes);
std::optional<Finding> ExposedCommunication(const Job& job);
std::vector<Finding> SlowCommunicators(const Job& job);

std::optional<Finding> HungCollective(std::span<const Ending> endings);

std::optional<SourceLine> SourceOf(const ranks::Line& line);

}  // namespace klt::viewer::diagnosis
