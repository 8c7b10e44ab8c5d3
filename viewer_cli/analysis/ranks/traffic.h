// A job's collectives, summed up by operation, communicator and size.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "viewer_cli/analysis/ranks/meetings.h"

namespace klt::viewer::ranks {

// Counts and times are sums over the members.
struct Traffic {
  const Pattern* pattern = nullptr;  // One whose launches are exposed the longest.
  int64_t bytes = kUnknown;
  std::vector<size_t> members{};
  std::set<std::string> algorithms{};
  std::set<std::string> protocols{};
  uint64_t launches = 0;
  uint64_t operations = 0;
  uint64_t matched = 0;  // The launches whose waits are known. These have the next two times.
  int64_t wait_ns = 0;
  int64_t transfer_ns = 0;
  // Those of them that may lack a rank, and their transfers, which may be waits for it.
  uint64_t doubtful = 0;
  int64_t doubtful_ns = 0;
  int64_t total_ns = 0;
  int64_t exposed_ns = 0;
  int64_t exposed_wait_ns = 0;
  // If it is slow: what a launch takes on other communicators of its size, for the same bytes.
  std::optional<double> usual_transfer_ns{};

  double transfer_of_one_ns() const { return 1.0 * transfer_ns / matched; }
  // Beyond the usual.
  int64_t slowness_ns() const {
    return usual_transfer_ns ? transfer_ns - static_cast<int64_t>(*usual_transfer_ns * matched) : 0;
  }
  // Whether it is slow in the launches that have all ranks; nothing if those are too few.
  std::optional<bool> IsSurelySlow() const;
  void Add(const Traffic& more);
};

// The longest first. They point into `meetings`.
std::vector<Traffic> SumUpTraffic(const Meetings& meetings);

}  // namespace klt::viewer::ranks
