#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <optional>
#include <string>

#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

// What the reading commands narrow a trace to. An event must pass every part that is set.
struct Filter {
  std::string kernel{};  // As `record -k`. Keeps those kernels and their launch calls.
  std::string range{};   // NAME[@DOMAIN], and /N for each process's N-th instance, from 0.
  std::optional<Interval> window{};  // Keeps, whole, the events that touch it.
  std::optional<uint32_t> pid{};
  std::optional<uint32_t> device{};
  std::optional<uint32_t> rank{};
  // Calls are half of a trace. If they are not needed, the loader may leave them out.
  bool needs_calls = true;

  bool Keeps(const Process& process) const {
    return (!pid || *pid == process.info.pid) && (!rank || rank == process.rank);
  }
};

// The loader drops most of what fails the filter as it reads. This does the part that needs the
// whole trace, and fails with the names that exist if the kernel or range is not among them.
absl::Status FinishFiltering(const Filter& filter, Trace& trace);

}  // namespace klt::viewer
