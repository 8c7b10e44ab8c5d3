#include "viewer_cli/model/processes.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <tuple>

#include "viewer_cli/trace/time_axis.h"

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

std::string RanksText(std::vector<uint32_t> ranks) {
  constexpr size_t kMostRuns = 6;
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  std::string text = ranks.size() == 1 ? "rank " : "ranks ";
  size_t first = 0;
  for (size_t runs = 0; first < ranks.size() && runs < kMostRuns; ++runs) {
    size_t end = first + 1;
    while (end < ranks.size() && ranks[end] == ranks[end - 1] + 1) ++end;
    absl::StrAppend(&text, runs > 0 ? ", " : "", ranks[first]);
    if (end - first > 1) absl::StrAppend(&text, "-", ranks[end - 1]);
    first = end;
  }
  return first < ranks.size() ? absl::StrCat(text, " and ", ranks.size() - first, " more") : text;
}

std::optional<std::string> ClockCaveat(const Trace& trace) {
  std::set<std::string> clocks;
  for (const Process& process : trace.processes) clocks.insert(ClockName(process.info));
  if (clocks.size() < 2) return std::nullopt;
  return absl::StrCat(
      "the processes ran on ", clocks.size(),
      " different clocks (hosts or boots). Those without collectives in common are "
      "aligned only as well as they agreed on the time of day. Across them, compare "
      "durations, not start times");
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
