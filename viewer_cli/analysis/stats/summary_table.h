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
  uint64_t untimed = 0;    // Counted, but with no value.
  uint64_t estimated = 0;  // Counted, but only in the total and the average.
  int64_t estimated_total = 0;

  void Add(int64_t value, bool is_estimated) {
    if (!is_estimated) return values.push_back(value);
    ++estimated;
    estimated_total += value;
  }
  void Add(const GpuWork& item, bool is_estimated = false) {
    if (item.timing == Timing::kUntimed) {
      ++untimed;
    } else {
      Add(item.time.duration_ns(), is_estimated);
    }
  }
};

// Adds the estimates to the total and the average of the measured values. Without such values,
// only those two figures hold.
std::optional<Summary> Summarize(const Group& group);

// The places of a summary's columns.
enum SummaryColumn : size_t { kTotal = 1, kCount, kMean, kMin = 5, kMax, kDeviation, kFirstLabel };

struct SummaryLine {
  std::vector<Cell> labels{};
  uint64_t count = 0;
  std::optional<Summary> summary{};
  bool is_measured = false;
};

std::vector<Row> SummaryRows(std::vector<SummaryLine> lines);

// Columns: share, total, count, average, median, minimum, maximum, deviation, then the labels.
// `kind` is kDuration, or kBytes, which has no share. The largest total comes first.
// If some are estimated, a column after the labels says how many.
// `keeps_values` always adds that column, and a last one that no format shows, for Distribution.
Table SummaryTable(std::vector<Group> groups, Kind kind, const std::string& count_heading,
                   const std::vector<Column>& label_columns, bool keeps_values = false);

}  // namespace klt::viewer
