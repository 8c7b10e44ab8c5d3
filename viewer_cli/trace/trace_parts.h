// Takes processes out of a loaded trace, so that a job's files need not be read again for each
// rank.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <vector>

#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

// A selection shares the events and tables of the whole, so analysing one for each of a thousand
// ranks would take quadratic time. A part has its own, with only what its events name.
class TraceParts {
 public:
  // Nothing of `whole` may be selected or left out.
  explicit TraceParts(const Trace& whole);

  // As if only the recordings with these ids had been loaded. Thread-safe.
  Trace Of(const std::vector<uint64_t>& recordings) const;

 private:
  // Places in the lists of the whole trace, in order.
  struct Places {
    using List = std::vector<uint32_t>;
    List processes{}, threads{}, streams{}, tracks{};
    List work{}, calls{}, syncs{}, ranges{}, slices{};
    List spans{}, allocations{}, counters{}, samples{};
  };

  const Trace& whole_;
  std::vector<Places> places_;                         // By process.
  absl::flat_hash_map<uint64_t, uint32_t> processes_;  // By recording.
};

}  // namespace klt::viewer
