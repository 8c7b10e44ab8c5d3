#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "viewer_cli/analysis/timeline/timeline.h"

namespace klt::viewer {

// Maps a timeline's window, less its folds, onto a row of cells.
class TimeAxis {
 public:
  TimeAxis(const Timeline& timeline, size_t cells);

  size_t cells() const { return cells_; }
  double ns_per_cell() const { return ns_per_cell_; }

  // From 0 to cells(), with a fraction.
  double PositionOf(int64_t time_ns) const;
  size_t CellOf(int64_t time_ns) const;

  struct Tick {
    size_t cell;
    std::string label;  // The trace's own time, which jumps at a fold.
  };
  std::vector<Tick> Ticks() const;

 private:
  int64_t Folded(int64_t time_ns) const { return time_ns - timeline_.folds.LengthBefore(time_ns); }
  int64_t Unfolded(int64_t folded_ns) const;

  const Timeline& timeline_;
  size_t cells_;
  double ns_per_cell_;
};

}  // namespace klt::viewer
