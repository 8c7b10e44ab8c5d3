// Which kernel of one side is which of the other.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>
#include <vector>

#include "viewer_cli/analysis/comparison/capture.h"

namespace klt::viewer::comparison {

using Kernels = std::vector<const KernelRuns*>;  // The costliest first.

enum class MatchedBy : uint8_t { kNameAndShape, kName, kHand, kBeingAlone };

struct Match {
  const KernelRuns* before = nullptr;
  const KernelRuns* after = nullptr;
  MatchedBy by = MatchedBy::kNameAndShape;
};

struct Matching {
  std::vector<Match> matches{};
  Kernels only_before{};
  Kernels only_after{};
  std::vector<std::string> notes{};
};

// `selector` is a pattern of -k or a name with its scope and template arguments, and then perhaps
// @GRID or @GRID/BLOCK. An empty one selects all.
absl::StatusOr<Kernels> Select(const Capture& capture, const std::string& selector);

// Each of `by_hand` is OLD=NEW, with two selectors. `selector` narrows the other kernels.
absl::StatusOr<Matching> MatchCaptures(const Capture& before, const Capture& after,
                                       const std::string& selector,
                                       const std::vector<std::string>& by_hand);

// Every other kernel that `selector` selects, against the baseline.
absl::StatusOr<Matching> MatchWithBaseline(const Capture& capture, const std::string& baseline,
                                           const std::string& selector);

}  // namespace klt::viewer::comparison
