// Whether one function is faster than another, from calls that took turns. Each call is set against
// its neighbour, so clocks that drift change both alike.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "viewer_cli/analysis/bench/timing.h"
#include "viewer_cli/analysis/comparison/comparison.h"

namespace klt::viewer::bench {

struct Change {
  double ratio = 1;  // The median of the new time over the old.
  comparison::RatioInterval interval{};
  comparison::Verdict verdict = comparison::Verdict::kWithinNoise;
  bool is_tight = false;
  std::vector<std::string> reasons{};  // What differs in their work, the largest first.
};

// It is a change only if the whole interval lies further from 1 than the share `threshold`.
absl::StatusOr<Change> ChangeOf(const Timing& before, const Timing& after, double threshold);

}  // namespace klt::viewer::bench
