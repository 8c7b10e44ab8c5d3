#include "viewer_cli/analysis/sections/conditions.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "common/base/text.h"
#include "viewer_cli/analysis/sampling/coverage.h"
#include "viewer_cli/analysis/source/code_words.h"
#include "viewer_cli/model/processes.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer {
namespace {

// A clock wanders by one step, of about 15 MHz, without any change in load.
constexpr double kSteadyShare = 0.015;

constexpr float kSteadyWorkSpread = 0.01F;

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

std::string SampledWords(const Counters& launch) {
  const sampling::Coverage coverage = sampling::CoverageOf(launch);
  const std::string all = CountOf(static_cast<uint64_t>(coverage.all().count),
                                  launch.is_group() ? "instance" : "launch",
                                  launch.is_group() ? "instances" : "launches");
  if (launch.pooled_launches == 0) return "sampled, with no figures from its " + all;
  if (coverage.is_estimate) return "estimated from the samples of its " + all;
  if (coverage.counted.count == coverage.all().count) return "sampled over its " + all;
  return "sampled over " + NumberText(coverage.counted.count) + " of its " + all;
}

void AddSamplingConditions(const Counters& launch, std::vector<std::string>& sentences) {
  const sampling::Coverage coverage = sampling::CoverageOf(launch);
  if (coverage.is_estimate) {
    sentences.emplace_back(
        "Its launches share their samples with other work, so the figures are a least-squares fit. "
        "Most such are within 6 points of the peak, and some are far off.");
    return;
  }
  std::vector<std::string> parts;
  for (const auto& [tally, why] : {std::pair(coverage.too_short, " too short for the interval"),
                                   std::pair(coverage.overlapping, " overlapping other work"),
                                   std::pair(coverage.unsampled, " with samples missing")}) {
    if (tally.count > 0) parts.push_back(NumberText(tally.count) + why);
  }
  if (!parts.empty()) sentences.push_back("Left out: " + Join(parts, ", ") + ".");
  if (coverage.is_atypical()) {
    sentences.push_back("Those that counted may not be typical: they took " +
                        DurationText(coverage.counted.mean_ns()) + " on average, and all " +
                        DurationText(coverage.all().mean_ns()) + ".");
  }
}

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
  constexpr std::array kNames = {"kernel_replay", "later_launches",   "steps",
                                 "repetitions",   "application_runs", "sampled"};
  if (method == CounterMethod::kUnknown) return std::nullopt;
  return kNames[static_cast<size_t>(method) - 1];
}

bool RanOutOfLaunches(const Counters& launch) {
  return launch.method == CounterMethod::kLaterLaunches && launch.passes == 0;
}

bool IsPartial(const Counters& launch) { return launch.missing_passes > 0; }

bool WorkVaries(const Counters& launch) { return launch.work_spread > kSteadyWorkSpread; }

std::string MethodWords(const Counters& launch) {
  if (RanOutOfLaunches(launch)) return "launched too few times for counters";
  const auto words = [&](const char* start, const char* one, const char* many) {
    return start + CountOf(launch.passes, one, many) + ", " + CacheWords(launch.cache);
  };
  switch (launch.method) {
    case CounterMethod::kSampled:
      return SampledWords(launch);
    case CounterMethod::kLaterLaunches:
      return words("gathered over ", "later launch", "later launches");
    case CounterMethod::kSteps:
      return words("gathered over ", "later step", "later steps");
    case CounterMethod::kRepetitions:
      return words("gathered over ", "repetition", "repetitions");
    case CounterMethod::kApplicationRuns:
      return words("gathered over ", "run of the program", "runs of the program");
    default:
      return words("replayed in ", "pass", "passes");
  }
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
  if (launch.method == CounterMethod::kSampled) {
    AddSamplingConditions(launch, sentences);
  } else if (WorkVaries(launch)) {
    sentences.push_back(absl::StrFormat(
        "Its work varies: instructions differed by %.1f%% between repetitions, and ratios across "
        "passes are off by about as much.",
        100 * launch.work_spread.value_or(0)));
  } else if (launch.method >= CounterMethod::kLaterLaunches && launch.passes > 1 &&
             !launch.work_spread) {
    sentences.emplace_back("Its values fit together only if those launches did the same work.");
  }
  if (IsPartial(launch)) {
    sentences.push_back("Partial: " + CountOf(launch.missing_passes, "pass was", "passes were") +
                        " never taken, and the metrics that need them have no value.");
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
