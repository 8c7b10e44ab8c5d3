#pragma once

#include <cstdint>
#include <memory>
#include <variant>
#include <vector>

#include "common/options/record_options.h"
#include "cupti_agent/counters/replay/memory_scanner.h"
#include "cupti_agent/counters/replay/relaunch.h"

namespace klt::agent {

// Whether the options let several kernels share their extra runs.
bool ReplaysInSeries(const CounterOptions& options);

// Work that runs again as a whole, one piece at a time: a kernel, or nodes that follow each other
// in a graph. Its kernels share the starts and stops of the passes, which are most of a replay's
// cost. Everything throws Failure.
class Series {
 public:
  struct Fill {
    Extent memory;
    uint8_t value;
  };
  struct Copy {
    Extent to;
    CUdeviceptr from;
  };
  using Piece = std::variant<Launch, Fill, Copy>;

  Series(const DriverLibrary& driver, const std::vector<Piece>& pieces);

  const std::vector<std::unique_ptr<Relaunch>>& kernels() const { return kernels_; }
  // What its fills and copies read and write.
  const std::vector<Extent>& memory() const { return memory_; }

  // Waits for each piece.
  void Run() const;

 private:
  const DriverLibrary& driver_;
  const std::vector<Piece> pieces_;  // What their launches point to may be gone.
  std::vector<std::unique_ptr<Relaunch>> kernels_;
  std::vector<Extent> memory_;
};

}  // namespace klt::agent
