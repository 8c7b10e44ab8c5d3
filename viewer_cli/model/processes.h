// How the processes of a job are named and ordered, and when each was recorded.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "viewer_cli/model/profiler_time.h"
#include "viewer_cli/table/table.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

// Indices of the processes: by rank, then those without one, and otherwise by start.
std::vector<uint32_t> ProcessesInOrder(const Trace& trace);

std::string ProcessLabel(const Process& process);    // "process 703" or "rank 0 (process 703)".
std::string RanksText(std::vector<uint32_t> ranks);  // "rank 3" or "ranks 0-4, 7".

// The terminal leaves it out when no process has a rank. Not for Nsight Systems' CSV.
inline Column RankColumn() { return {"Rank", "", "rank", Kind::kId}; }
inline Cell RankOf(const Process& process) { return Maybe<int64_t>(process.rank); }

// What to tell someone who compares times across processes that share no clock.
std::optional<std::string> ClockCaveat(const Trace& trace);

// The parts of `time` that lie in none of the process's capture windows, if it has any.
std::vector<Interval> UnrecordedParts(const Process& process, Interval time);

// How long a stretch of a process lasted, for the program's statistics: without the profiler's own
// time, and without the gaps between capture windows, of which nothing is known.
class ProgramClock {
 public:
  explicit ProgramClock(const Trace& trace);

  const ProfilerTime& profiler() const { return profiler_; }
  int64_t Length(uint32_t process, Interval time) const {
    const int64_t profiler_ns = profiler_.PausesOf(process).LengthEndingIn(time);
    return std::max<int64_t>(time.duration_ns() - gaps_[process].LengthIn(time) - profiler_ns, 0);
  }

 private:
  ProfilerTime profiler_;
  std::vector<IntervalSet> gaps_;
};

}  // namespace klt::viewer
