// Which rank made the others wait, and when.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "viewer_cli/analysis/ranks/meetings.h"

namespace klt::viewer::ranks {

// One member's part in a collective that was matched.
struct Arrival {
  Interval time{};
  uint32_t gathering = 0;
  std::optional<int64_t> wait_ns{};
};

// What the arrivals of one collective say together.
struct Gathering {
  uint32_t members = 0;
  uint32_t last = 0;        // The member that waited least,
  uint32_t first = 0;       // and the one that waited most.
  double mean_wait_ns = 0;  // Of all but the last.
};

// One member in one stretch of time.
struct Conduct {
  double caused_ns =
      0;  // The mean wait of the others, summed over the collectives it came last to.
  int64_t waited_ns = 0;
  int64_t computing_ns = 0;
  // In which it caused the longest wait, or else had the longest.
  std::optional<Interval> worst{};
};

struct Lateness {
  explicit Lateness(const Model& model);

  // By member, and by stretch. The stretches are in order. A collective counts where it transfers.
  std::vector<std::vector<Conduct>> ConductIn(const Model& model,
                                              std::span<const Interval> stretches) const;

  std::vector<Place> places;  // These three are by member.
  std::shared_ptr<const Meetings> meetings;
  std::vector<std::vector<Arrival>> arrivals;
  std::vector<Gathering> gatherings;
};

}  // namespace klt::viewer::ranks
