// What a launch was measured under: its caches and its clocks.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

std::optional<std::string> CacheName(CacheState cache);  // "warm" or "cold".
std::string CacheWords(CacheState cache);                // "caches not flushed".

// Sentences on its clocks, and on a later launch that stood in for it.
std::vector<std::string> ConditionsOf(const Counters& launch);

// One for each clock of each GPU that moved during a profiled launch, or between them.
std::vector<std::string> ClockWarnings(const Trace& trace);

}  // namespace klt::viewer
