#include "viewer_cli/analysis/sections/conditions.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "viewer_cli/analysis/processes.h"
#include "viewer_cli/analysis/source/code_words.h"
#include "viewer_cli/analysis/wording.h"

namespace klt::viewer {
namespace {

// A clock wanders by one step, of about 15 MHz, without any change in load.
constexpr double kSteadyShare = 0.015;

constexpr std::array kClocks = {std::pair("SM", &ClockReadings::sm_mhz),
                                std::pair("memory", &ClockReadings::memory_mhz)};

struct ClockRange {
  uint32_t least = UINT32_MAX;
  uint32_t most = 0;

  ClockRange& Add(const std::vector<uint32_t>& readings) {
    for (const uint32_t megahertz : readings) {
      if (megahertz != 0) least = std::min(least, megahertz);
      most = std::max(most, megahertz);
    }
    return *this;
  }
  bool has_moved() const { return most > least * (1 + kSteadyShare); }
};

}  // namespace

std::optional<std::string> CacheName(CacheState cache) {
  if (cache == CacheState::kWarm) return "warm";
  if (cache == CacheState::kCold) return "cold";
  return std::nullopt;
}

std::string CacheWords(CacheState cache) {
  if (cache == CacheState::kWarm) return "caches not flushed";
  return cache == CacheState::kCold ? "caches flushed before each" : "caches in an unknown state";
}

std::optional<std::string> MethodName(CounterMethod method) {
  if (method == CounterMethod::kKernelReplay) return "kernel_replay";
  if (method == CounterMethod::kLaterLaunches) return "later_launches";
  return std::nullopt;
}

bool RanOutOfLaunches(const Counters& launch) {
  return launch.method == CounterMethod::kLaterLaunches && launch.passes == 0;
}

std::string MethodWords(const Counters& launch) {
  if (RanOutOfLaunches(launch)) return "launched too few times for counters";
  return (launch.method == CounterMethod::kLaterLaunches
              ? "gathered over " + CountOf(launch.passes, "later launch", "later launches")
              : "replayed in " + CountOf(launch.passes, "pass", "passes")) +
         ", " + CacheWords(launch.cache);
}

std::vector<std::string> ConditionsOf(const Counters& launch) {
  std::vector<std::string> sentences;
  for (const auto& [name, member] : kClocks) {
    const std::vector<uint32_t>& readings = launch.clocks.*member;
    if (!ClockRange().Add(readings).has_moved()) continue;
    sentences.push_back(std::string("The ") + name + " clock moved from " +
                        NumberText(readings.front()) + " to " + NumberText(readings.back()) +
                        " MHz meanwhile, so passes may disagree.");
  }
  if (launch.method == CounterMethod::kLaterLaunches && launch.passes > 1) {
    sentences.emplace_back("Its values fit together only if those launches did the same work.");
  }
  if (std::any_of(launch.instructions.begin(), launch.instructions.end(),
                  [](const InstructionValues& each) { return each.stand_in_correlation != 0; })) {
    sentences.emplace_back(kStandInNote);
  }
  return sentences;
}

std::vector<std::string> ClockWarnings(const Trace& trace) {
  struct Seen {
    ClockRange range{};
    uint64_t unsteady_launches = 0;
  };
  std::map<std::tuple<uint32_t, uint32_t, size_t>, Seen> clocks;
  for (const Counters& launch : trace.counters) {
    for (size_t i = 0; i < kClocks.size(); ++i) {
      const std::vector<uint32_t>& readings = launch.clocks.*kClocks[i].second;
      Seen& seen = clocks[{launch.process, launch.device, i}];
      seen.range.Add(readings);
      if (ClockRange().Add(readings).has_moved()) ++seen.unsteady_launches;
    }
  }
  std::vector<std::string> warnings;
  for (const auto& [key, seen] : clocks) {
    if (!seen.range.has_moved()) continue;
    const auto [process, device, clock] = key;
    warnings.push_back(
        std::string("the ") + kClocks[clock].first + " clock of GPU " + std::to_string(device) +
        (trace.processes.size() > 1 ? " of " + ProcessLabel(trace.processes[process]) : "") +
        " moved between " + NumberText(seen.range.least) + " and " + NumberText(seen.range.most) +
        " MHz, " +
        (seen.unsteady_launches > 0
             ? "during " + CountOf(seen.unsteady_launches, "profiled launch", "profiled launches")
             : "from one profiled launch to another") +
        ". Times and rates follow it: compare cycles and counts, or warm the GPU up first.");
  }
  return warnings;
}

}  // namespace klt::viewer
