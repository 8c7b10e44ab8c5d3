// What a launch was measured under: the method, its caches and its clocks.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

std::optional<std::string> CacheName(CacheState cache);       // "warm" or "cold".
std::string CacheWords(CacheState cache);                     // "caches not flushed".
std::optional<std::string> MethodName(CounterMethod method);  // Such as "kernel_replay".

// The kernel was not launched as often as its counters take passes.
bool RanOutOfLaunches(const Counters& launch);
// Some of its passes were never taken.
bool IsPartial(const Counters& launch);
// Its repetitions executed different numbers of instructions.
bool WorkVaries(const Counters& launch);
// "replayed in 25 passes, caches not flushed".
std::string MethodWords(const Counters& launch);

// Sentences on its clocks, on what stood in for it, and on what its values lack.
std::vector<std::string> ConditionsOf(const Counters& launch);

// One for each clock of each GPU that moved during a profiled launch, or between them.
std::vector<std::string> ClockWarnings(const Trace& trace);

}  // namespace klt::viewer
