// The clock of recordings, and how one process tells another a moment on it.
#pragma once

#include <cstdint>
#include <ctime>
#include <string>
#include <string_view>

#include "proto/events.h"

namespace klt {

inline int64_t ReadClockNs(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

// The recording's clock. CUPTI's default, the real-time clock, jumps when NTP steps it.
inline int64_t NowNs() { return ReadClockNs(CLOCK_MONOTONIC); }

inline ClockSnapshot ReadClocks() { return {NowNs(), ReadClockNs(CLOCK_REALTIME)}; }

// Names this boot of this host. Its processes and containers share NowNs.
uint64_t ClockDomain();

// The present moment as text, for a variable.
std::string StampNow();
// That moment on this process's clock; on another host, as far as their Unix times agree. The
// present if `stamp` is none.
int64_t ReadStamp(std::string_view stamp);

}  // namespace klt
