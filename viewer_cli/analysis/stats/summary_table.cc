#include "viewer_cli/analysis/stats/summary_table.h"

#include <algorithm>
#include <iterator>

#include "viewer_cli/analysis/stats/distribution.h"
#include "viewer_cli/analysis/stats/estimate_marks.h"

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

std::optional<Summary> Summarize(const Group& group) {
  std::optional<Summary> summary = Summarize(group.values);
  if (group.estimated == 0) return summary;
  if (!summary) summary.emplace();
  summary->total += group.estimated_total;
  summary->mean = static_cast<double>(summary->total) /
                  static_cast<double>(group.values.size() + group.estimated);
  return summary;
}

std::vector<Row> SummaryRows(std::vector<SummaryLine> lines) {
  const auto total_of = [](const SummaryLine& line) {
    return line.summary ? line.summary->total : -1;
  };
  double grand_total = 0;
  for (const SummaryLine& line : lines)
    grand_total += static_cast<double>(std::max<int64_t>(total_of(line), 0));
  std::ranges::stable_sort(lines, std::greater(), total_of);
  std::vector<Row> rows;
  for (SummaryLine& line : lines) {
    Row& row = rows.emplace_back(kFirstLabel);
    row[kCount] = Count(line.count);
    if (const std::optional<Summary>& s = line.summary) {
      const Cell share =
          grand_total > 0 ? Cell(100 * static_cast<double>(s->total) / grand_total) : Cell();
      row = {share, s->total, row[kCount], s->mean, s->median, s->min, s->max, s->deviation};
      if (!line.is_measured) std::fill(row.begin() + kMean + 1, row.end(), Cell());
    }
    std::ranges::move(line.labels, std::back_inserter(row));
  }
  return rows;
}

Table SummaryTable(std::vector<Group> groups, Kind kind, const std::string& count_heading,
                   const std::vector<Column>& label_columns, bool keeps_values) {
  const bool has_estimates = std::ranges::any_of(groups, &Group::estimated);
  std::vector<SummaryLine> lines(groups.size());
  ParallelFor(groups.size(), [&](size_t i) {
    Group& group = groups[i];
    if (has_estimates || keeps_values) group.labels.push_back(Count(group.estimated));
    if (keeps_values) group.labels.emplace_back(Distribution::Encode(group.values));
    lines[i] = {std::move(group.labels), group.values.size() + group.untimed + group.estimated,
                Summarize(group), !group.values.empty()};
  });
  Table table{.columns = StatisticColumns(kind, count_heading),
              .rows = SummaryRows(std::move(lines))};
  table.columns.insert(table.columns.end(), label_columns.begin(), label_columns.end());
  if (has_estimates || keeps_values) table.columns.push_back(EstimatedCountColumn(has_estimates));
  if (keeps_values) table.columns.emplace_back();
  return table;
}

}  // namespace klt::viewer
