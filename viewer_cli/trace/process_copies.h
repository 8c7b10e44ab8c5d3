// Finds one process in two recordings, such as a trace and an import of its export. Their ids
// differ, and either may hold only a part of the events, so neither can stand for the other.
#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "proto/events.h"

namespace klt::viewer {

class ProcessCopies {
 public:
  // Once for each recording. Fails if another file has the process too.
  absl::Status Add(const ProcessInfo& info, std::optional<uint32_t> rank, Interval unix_life,
                   const std::string& path);

  // For the copies within one file, which its reader cannot leave out.
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  struct Seen {
    Interval life{};
    std::string producer{};
    std::string path{};
  };

  // By host, PID and rank.
  std::map<std::tuple<std::string, uint32_t, std::optional<uint32_t>>, std::vector<Seen>> seen_;
  std::vector<std::string> warnings_;
};

}  // namespace klt::viewer
