// The verdict that `details` opens with, in words.
#pragma once

#include <optional>
#include <string>

#include "proto/events.h"
#include "viewer_cli/analysis/sections/launch_values.h"
#include "viewer_cli/analysis/verdict.h"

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

}  // namespace klt::viewer
