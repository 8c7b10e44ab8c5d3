// The verdict that `details` opens with, in words.
#pragma once

#include <optional>
#include <string>

#include "viewer_cli/analysis/sections/launch_values.h"

namespace klt::viewer {

struct LaunchSummary {
  std::optional<std::string> verdict{};  // As in `counters`.
  std::optional<std::string> cause{};    // The busiest part, or the longest stall.
  std::string text{};
  std::optional<std::string> fitted_in_l2{};  // "yes", "partly" or "no".
  std::string cache_text{};
};

LaunchSummary Summarise(const LaunchValues& values);

}  // namespace klt::viewer
