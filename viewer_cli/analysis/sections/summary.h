// The verdict that `details` opens with, in words.
#pragma once

#include <optional>
#include <string>

#include "viewer_cli/analysis/counters/verdict.h"
#include "viewer_cli/analysis/sections/launch_values.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

struct LaunchSummary {
  std::optional<std::string> verdict{};  // As in `counters`.
  std::optional<std::string> cause{};    // The busiest part, or the longest stall.
  std::string text{};
  std::optional<std::string> fitted_in_l2{};  // "yes", "partly" or "no".
  std::string cache_text{};
};

KernelLoad LoadOf(const LaunchValues& values);

LaunchSummary Summarise(const LaunchValues& values, CacheState cache = CacheState::kWarm);

// The same for counters of any kind, of which samples and groups allow fewer verdicts.
LaunchSummary Summarise(const LaunchValues& values, const Counters& launch);

struct SampledLoad {
  const char* verdict;
  const char* unit;  // Such as "the tensor cores".
  double percent;
};

// Of the few units that the sampler watches.
std::optional<SampledLoad> BusiestSampledUnit(const LaunchValues& values);

}  // namespace klt::viewer
