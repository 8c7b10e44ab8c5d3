#include "viewer_cli/analysis/stats/skew.h"

#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <cmath>

#include "viewer_cli/model/wording.h"

namespace klt::viewer {
namespace {

constexpr double kFarApart = 2;

// The indices of each average that the terminal shows, and of its median.
std::vector<std::pair<size_t, size_t>> AveragesAndMedians(const std::vector<Column>& columns) {
  std::vector<std::pair<size_t, size_t>> pairs;
  for (size_t i = 0; i < columns.size(); ++i) {
    const std::string key = absl::StrReplaceAll(columns[i].key, {{"avg_", "median_"}});
    if (key == columns[i].key || columns[i].title.empty()) continue;
    for (size_t j = 0; j < columns.size(); ++j) {
      if (columns[j].key == key) pairs.emplace_back(i, j);
    }
  }
  return pairs;
}

std::string RatioText(double ratio) {
  return (ratio >= 9.5 ? NumberText(std::round(ratio)) : absl::StrFormat("%.1f", ratio)) + "×";
}

}  // namespace

void PointOutSkew(Table& table) {
  const auto pairs = AveragesAndMedians(table.columns);
  std::vector<std::string> skews(table.rows.size());
  for (size_t row = 0; row < table.rows.size(); ++row) {
    double farthest = kFarApart;
    for (const auto& [average_column, median_column] : pairs) {
      const auto* average = std::get_if<double>(&table.rows[row][average_column]);
      const auto* median = std::get_if<double>(&table.rows[row][median_column]);
      if (average == nullptr || median == nullptr || *average <= 0) continue;
      const double ratio = *average / std::max(*median, 1.0);
      if (std::max(ratio, 1 / ratio) < farthest && *median > 0) continue;
      farthest = std::max(ratio, 1 / ratio);
      skews[row] = (pairs.size() > 1 ? table.columns[average_column].title + " " : "") +
                   (*median > 0 ? RatioText(ratio) : "∞");
    }
  }
  if (std::all_of(skews.begin(), skews.end(), [](const auto& text) { return text.empty(); }))
    return;
  const auto place = static_cast<ptrdiff_t>(std::max(pairs.back().first, pairs.back().second) + 1);
  table.columns.insert(table.columns.begin() + place, {"Skew", "", "", Kind::kNumber});
  for (size_t row = 0; row < table.rows.size(); ++row) {
    table.rows[row].insert(table.rows[row].begin() + place, skews[row]);
  }
  table.notes.emplace_back(
      "Skew is average over median, where far apart: that average is not typical.");
}

}  // namespace klt::viewer
