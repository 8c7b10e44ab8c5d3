// How the clocks of recordings map to the one axis of a trace.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "proto/events.h"

namespace klt::viewer {

// The same for the processes that share a clock, and empty if nothing is known of it. Containers on
// one host have names of their own, and imports have only the name.
std::string ClockName(const ProcessInfo& info);

// Both clocks in the first chunk of a recording that was not lost. Chunks come in any order.
struct FirstClock {
  uint64_t sequence = UINT64_MAX;
  ClockSnapshot reading{};

  void KeepEarlier(const FirstClock& other) {
    if (other.sequence <= sequence) *this = other;
  }
};

class TimeAxis {
 public:
  // `first` is the reading of both clocks in the recording's first chunk.
  void Add(const ProcessInfo& info, ClockSnapshot first);
  // For a host whose time of day is behind by so much.
  void Correct(const std::string& clock, int64_t ns) { corrections_[clock] = ns; }

  // From the recording's clock to Unix time.
  int64_t ShiftOf(const ProcessInfo& info, ClockSnapshot first) const;
  // The start of the earliest recording, in Unix time.
  int64_t FindOrigin() const;

 private:
  std::vector<std::pair<ProcessInfo, ClockSnapshot>> recordings_;
  std::map<uint64_t, ClockSnapshot> earliest_;  // By clock domain.
  std::map<std::string, int64_t> corrections_;
};

}  // namespace klt::viewer
