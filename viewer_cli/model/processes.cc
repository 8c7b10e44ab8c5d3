#include "viewer_cli/model/processes.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <tuple>

namespace klt::viewer {

std::vector<uint32_t> ProcessesInOrder(const Trace& trace) {
  std::vector<uint32_t> order(trace.processes.size());
  std::iota(order.begin(), order.end(), 0);
  const auto key = [&](uint32_t index) {
    const Process& process = trace.processes[index];
    return std::tuple(!process.rank, process.rank.value_or(0), process.info.start_ns, index);
  };
  std::sort(order.begin(), order.end(), [&](uint32_t a, uint32_t b) { return key(a) < key(b); });
  return order;
}

std::string ProcessLabel(const Process& process) {
  const std::string name = absl::StrCat("process ", process.info.pid);
  return process.rank ? absl::StrCat("rank ", *process.rank, " (", name, ")") : name;
}

std::optional<std::string> ClockCaveat(const Trace& trace) {
  std::set<std::pair<uint64_t, std::string>> clocks;
  for (const Process& process : trace.processes) {
    const ProcessInfo& info = process.info;
    // Containers on one host have names of their own. Imports have only the name.
    clocks.emplace(info.clock_domain, info.clock_domain == 0 ? info.host : "");
  }
  if (clocks.size() < 2) return std::nullopt;
  return absl::StrCat("the processes ran on ", clocks.size(),
                      " different clocks (hosts or boots), and are aligned only as well as those "
                      "agreed on the time of day. Across them, compare durations, not start times");
}

std::vector<Interval> UnrecordedParts(const Process& process, Interval time) {
  std::vector<Interval> parts;
  if (!process.info.has_windows) return parts;
  for (const Interval window : process.windows) {
    const int64_t end_ns = std::min(window.start_ns, time.end_ns);
    if (time.start_ns < end_ns) parts.push_back({time.start_ns, end_ns});
    time.start_ns = std::max(time.start_ns, window.end_ns);
  }
  if (time.start_ns < time.end_ns) parts.push_back(time);
  return parts;
}

ProgramClock::ProgramClock(const Trace& trace) : profiler_(trace) {
  for (const Process& process : trace.processes) {
    const std::vector<Interval>& windows = process.windows;
    gaps_.emplace_back(UnrecordedParts(
        process,
        windows.empty() ? Interval{} : Interval{windows.front().start_ns, windows.back().end_ns}));
  }
}

}  // namespace klt::viewer
