#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

// Numbers of steps, from 0 in each process.
struct StepSpan {
  uint64_t first = 0;
  uint64_t end = UINT64_MAX;  // The first that is left out.
};

// What the reading commands narrow a trace to. An event must pass every part that is set.
// model/selection.h applies it; the loader only spares itself what cannot pass.
struct Filter {
  std::string kernel{};  // As `record -k`. Keeps those kernels and their launch calls.
  std::string range{};   // NAME[@DOMAIN], and /N for each process's N-th instance, from 0.
  std::optional<Interval> window{};  // Keeps, whole, the events that touch it.
  std::optional<StepSpan> steps{};
  std::optional<uint32_t> pid{};
  std::optional<uint32_t> device{};
  std::optional<uint32_t> rank{};
  bool drops_ranks = false;  // Keeps only the processes that have none.
  // Calls and ranges are most of a trace. If they are not needed, the loader may leave them out.
  bool needs_calls = true;

  // Whether it chooses GPU work by when it was submitted: --nvtx or --steps.
  bool HasRange() const { return !range.empty() || steps; }
  bool KeepsAll() const { return kernel.empty() && !HasRange() && !window && KeepsAllPlaces(); }
  bool KeepsAllPlaces() const { return !pid && !device && !rank && !drops_ranks; }
  bool Keeps(const Process& process) const {
    return (!pid || *pid == process.info.pid) && ((!rank && !drops_ranks) || rank == process.rank);
  }
  bool KeepsDevice(uint32_t index) const { return device.value_or(index) == index; }
  bool IsAfter(Interval time) const { return window && time.end_ns < window->start_ns; }
  bool Keeps(Interval time) const {
    return !window || (time.end_ns >= window->start_ns && time.start_ns <= window->end_ns);
  }
};

}  // namespace klt::viewer
