// What a launch was measured under: the method, its caches and its clocks.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

std::optional<std::string> CacheName(CacheState cache);  // "warm" or "cold".
std::string CacheWords(CacheState cache);                // "caches not flushed".
std::optional<std::string> MethodName(
    CounterMethod method);  // "kernel_replay" or "later_launches".

// The kernel was not launched as often as its counters take passes.
bool RanOutOfLaunches(const Counters& launch);
// "replayed in 25 passes, caches not flushed".
std::string MethodWords(const Counters& launch);

// Sentences on its clocks, and on later launches that stood in for it.
std::vector<std::string> ConditionsOf(const Counters& launch);

// One for each clock of each GPU that moved during a profiled launch, or between them.
std::vector<std::string> ClockWarnings(const Trace& trace);

}  // namespace klt::viewer
