// The GPU's time for one call of a function, from the recordings of kernelight.bench.
#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "viewer_cli/analysis/comparison/capture.h"
#include "viewer_cli/analysis/comparison/time_change.h"
#include "viewer_cli/analysis/diagnosis/diagnosis.h"
#include "viewer_cli/analysis/sections/summary.h"
#include "viewer_cli/model/model.h"

namespace klt::viewer::bench {

// An interval is tight if it reaches no further than this on either side.
inline constexpr double kTightShare = 0.005;
// Or than the timer's step, which is longer than that share of a short kernel.
inline constexpr double kTightNs = 32;

struct Timing {
  // For each call, how long any of its work ran. Absent for one that does not count.
  std::vector<std::optional<double>> calls_ns{};
  size_t calls = 0;    // That count.
  size_t streams = 0;  // That any call gave work.
  double median_ns = 0;
  comparison::RatioInterval interval{};  // Around the median, 95 times in 100.

  // The kernels, copies and memsets of the calls that count.
  comparison::Capture work{};
  std::vector<LaunchSummary> summaries{};  // For each of those; empty without counters.
  std::vector<diagnosis::Finding> findings{};
  std::vector<std::string> notes{};

  bool is_tight() const;
  double LaunchesInCall(const comparison::KernelRuns& kernel) const;
  double TimeInCallNs(const comparison::KernelRuns& kernel) const;
};

// Of the calls that the ranges of this name mark.
absl::StatusOr<Timing> TimeCalls(const Model& trace, std::string_view range);

// From a recording of further calls of the same function.
absl::Status AddCounters(const Model& counted, Timing& timing);

}  // namespace klt::viewer::bench
