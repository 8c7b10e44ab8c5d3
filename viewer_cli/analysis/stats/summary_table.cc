#include "viewer_cli/analysis/stats/summary_table.h"

#include <algorithm>

namespace klt::viewer {
namespace {

std::vector<Column> StatisticColumns(Kind kind, const std::string& count_heading) {
  const bool is_time = kind == Kind::kDuration;
  const auto statistic = [&](const std::string& title, const std::string& csv,
                             const std::string& key, int drop_order) {
    return Column{title,
                  csv + (is_time ? " (ns)" : " (MB)"),
                  key + (is_time ? "_ns" : "_bytes"),
                  kind,
                  drop_order,
                  is_time ? 1 : 3};
  };
  return {is_time ? Column{"Time", "Time (%)", "time_percent", Kind::kPercent, 0, 1} : Column{},
          statistic("Total", is_time ? "Total Time" : "Total", "total", 0),
          {"Count", count_heading, "count", Kind::kNumber},
          statistic("Avg", "Avg", "avg", 0),
          statistic("Median", "Med", "median", 1),
          statistic("Min", "Min", "min", 3),
          statistic("Max", "Max", "max", 2),
          statistic("StdDev", "StdDev", "stddev", 4)};
}

}  // namespace

Table SummaryTable(std::vector<Group> groups, Kind kind, const std::string& count_heading,
                   const std::vector<Column>& label_columns) {
  struct Line {
    const Group* group;
    uint64_t count;
    std::optional<Summary> summary;
    int64_t total() const { return summary ? summary->total : -1; }
  };
  std::vector<Line> lines(groups.size());
  ParallelFor(groups.size(), [&](size_t i) {
    lines[i] = {&groups[i], groups[i].values.size() + groups[i].untimed,
                Summarize(groups[i].values)};
  });
  double grand_total = 0;
  for (const Line& line : lines)
    grand_total += static_cast<double>(std::max<int64_t>(line.total(), 0));
  std::stable_sort(lines.begin(), lines.end(),
                   [](const Line& a, const Line& b) { return a.total() > b.total(); });

  Table table{.columns = StatisticColumns(kind, count_heading)};
  const size_t statistic_count = table.columns.size();
  table.columns.insert(table.columns.end(), label_columns.begin(), label_columns.end());
  for (const Line& line : lines) {
    std::vector<Cell>& row = table.rows.emplace_back(statistic_count);
    row[2] = Count(line.count);
    if (const std::optional<Summary>& s = line.summary) {
      const Cell share =
          grand_total > 0 ? Cell(100 * static_cast<double>(s->total) / grand_total) : Cell();
      row = {share, s->total, row[2], s->mean, s->median, s->min, s->max, s->deviation};
    }
    row.insert(row.end(), line.group->labels.begin(), line.group->labels.end());
  }
  return table;
}

}  // namespace klt::viewer
