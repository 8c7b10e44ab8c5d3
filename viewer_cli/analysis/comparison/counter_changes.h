#pragma once

#include <optional>
#include <string>
#include <vector>

#include "viewer_cli/analysis/comparison/capture.h"

namespace klt::viewer::comparison {

struct CounterChange {
  std::string metric{};
  std::string label{};  // In plain words where we have some, else the metric.
  std::string unit{};
  double before = 0;
  double after = 0;
  bool has_moved = false;  // By more than replays of one kernel tend to differ.

  // Nothing for a change from zero.
  std::optional<double> percent() const {
    if (before == 0) return after == 0 ? std::optional(0.0) : std::nullopt;
    return 100 * (after - before) / before;
  }
};

// The counters that both have, and the figures of their launches; those that moved most first,
// with a label before without.
std::vector<CounterChange> CounterChanges(const KernelRuns& before, const KernelRuns& after);

}  // namespace klt::viewer::comparison
