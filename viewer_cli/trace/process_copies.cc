#include "viewer_cli/trace/process_copies.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cstdlib>

namespace klt::viewer {
namespace {

// An export has the offset to the time of day of its host's first process, which may be another.
constexpr int64_t kStartToleranceNs = 100'000;
// Earlier starts are of tools that count from their own start, so that all runs have the same.
constexpr int64_t kEarliestUnixNs = 1'000'000'000'000'000'000;

}  // namespace

absl::Status ProcessCopies::Add(const ProcessInfo& info, std::optional<uint32_t> rank,
                                Interval unix_life, const std::string& path) {
  if (unix_life.start_ns < kEarliestUnixNs) return absl::OkStatus();
  std::vector<Seen>& namesakes = seen_[{info.host, info.pid, rank}];
  const auto copy = std::ranges::find_if(namesakes, [&](const Seen& other) {
    // Containers can share a host's name and a PID, but one tool gives a process one start.
    if (other.producer == info.producer)
      return std::abs(other.life.start_ns - unix_life.start_ns) <= kStartToleranceNs;
    return other.life.start_ns < unix_life.end_ns && unix_life.start_ns < other.life.end_ns;
  });
  if (copy == namesakes.end()) {
    namesakes.push_back({unix_life, info.producer, path});
    return absl::OkStatus();
  }
  if (copy->path != path) {
    return absl::FailedPreconditionError(absl::StrCat(
        copy->path, " and ", path, " both have process ", info.pid,
        " of the same run, so its events could count twice. Give only one of them. If each is a "
        "part of the run, read the trace that they came from."));
  }
  warnings_.push_back(absl::StrCat(path, " has process ", info.pid,
                                   " twice. Any events that are in both copies count twice"));
  return absl::OkStatus();
}

}  // namespace klt::viewer
