// The shape that Nsight Systems' summary reports share: one row for each group of durations.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "viewer_cli/model/statistics.h"
#include "viewer_cli/table/table.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

struct Group {
  std::vector<Cell> labels{};  // One for each label column.
  Values values{};
  uint64_t untimed = 0;  // Counted, but with no value.

  void Add(const GpuWork& item) {
    if (item.timing == Timing::kUntimed) {
      ++untimed;
    } else {
      values.push_back(item.time.duration_ns());
    }
  }
};

// Columns: share, total, count, average, median, minimum, maximum, deviation, then the labels.
// `kind` is kDuration, or kBytes, which has no share. The largest total comes first.
Table SummaryTable(std::vector<Group> groups, Kind kind, const std::string& count_heading,
                   const std::vector<Column>& label_columns);

}  // namespace klt::viewer
