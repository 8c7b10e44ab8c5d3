#include "viewer_cli/analysis/stats/merged_table.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <cmath>

#include "viewer_cli/analysis/ranks/alike.h"
#include "viewer_cli/analysis/stats/estimate_marks.h"
#include "viewer_cli/analysis/stats/summary_table.h"
#include "viewer_cli/model/processes.h"

namespace klt::viewer {
namespace {

double NumberIn(const Cell& cell) {
  if (const auto* whole = std::get_if<int64_t>(&cell)) return static_cast<double>(*whole);
  const auto* real = std::get_if<double>(&cell);
  return real != nullptr ? *real : 0;
}

// Without its numbers and their units.
std::string GistOf(const std::string& note) {
  std::string gist;
  bool is_in_number = false;
  for (size_t i = 0; i < note.size(); ++i) {
    const bool is_digit = absl::ascii_isdigit(note[i]);
    // A number ends at the space after the word that follows it.
    is_in_number =
        is_digit || (is_in_number && (note[i] != ' ' || absl::ascii_isdigit(note[i - 1])));
    if (!is_in_number) gist += note[i];
  }
  return gist.substr(0, gist.find(':'));
}

}  // namespace

void RankNotes::Add(std::optional<uint32_t> rank, const std::vector<std::string>& notes) {
  std::map<std::string, int> seen;
  for (const std::string& text : notes) {
    const std::string gist = GistOf(text);
    const auto [place, is_new] =
        places_.try_emplace(absl::StrCat(gist, seen[gist]++), notes_.size());
    if (is_new) notes_.push_back({text, rank});
    Note& note = notes_[place->second];
    ++note.ranks;
    note.differs = note.differs || note.text != text;
  }
}

std::vector<std::string> RankNotes::Merged() const {
  std::vector<std::string> merged;
  for (const Note& note : notes_) {
    const bool has_figures = std::ranges::any_of(note.text, absl::ascii_isdigit);
    if (!note.rank || !(note.differs || has_figures)) {
      merged.push_back(note.text);
      continue;
    }
    merged.push_back(
        absl::StrCat("On rank ", *note.rank,
                     note.ranks > 1 ? absl::StrCat(", and ", note.ranks - 1, " more like it") : "",
                     ": ", note.text));
  }
  return merged;
}

void MergedTable::Add(std::optional<uint32_t> rank, const Table& part) {
  if (table_.columns.empty()) table_ = {.columns = part.columns, .notes = part.notes};
  if (part.empty() || part.columns.size() != table_.columns.size()) return;
  for (size_t i = 0; i < part.columns.size(); ++i) {
    Column& column = table_.columns[i];
    if (part.columns[i].key == kEstimatedCountKey) column = part.columns[i];
    if (column.title.empty()) column.title = part.columns[i].title;
    column.is_shown_empty = column.is_shown_empty || part.columns[i].is_shown_empty;
  }
  notes_.Add(rank, part.notes);
  for (const Row& row : part.rows) {
    if (reduction_ == Report::Reduction::kRows) {
      table_.rows.push_back(row);
      continue;
    }
    std::vector<std::string> key;
    for (const Cell& label : std::span(row).subspan(kFirstLabel, row.size() - kFirstLabel - 1)) {
      if (const auto* text = std::get_if<std::string>(&label)) key.push_back(*text);
    }
    AddToSum(row, sums_[key]);
  }
}

// Whole numbers among the labels add up, and fractions are rates.
void MergedTable::AddToSum(const Row& row, Sum& sum) const {
  const double before = static_cast<double>(sum.summary.total);
  const double total = NumberIn(row[kTotal]);
  const bool is_new = sum.labels.empty();
  if (is_new) sum.labels.assign(row.begin() + kFirstLabel, row.end() - 1);
  for (size_t i = 0; i < sum.labels.size() && !is_new; ++i) {
    const Cell& more = row[kFirstLabel + i];
    Cell& label = sum.labels[i];
    if (label.index() == 0) {
      label = more;
    } else if (std::holds_alternative<int64_t>(more)) {
      label = static_cast<int64_t>(NumberIn(label) + NumberIn(more));
    } else if (std::holds_alternative<double>(more) && total > 0) {
      const double a = NumberIn(label);
      const double b = NumberIn(more);
      label = table_.columns[kTotal].kind == Kind::kBytes
                  ? (before + total) / (before / a + total / b)
                  : (before * a + total * b) / (before + total);
    }
  }
  sum.count += static_cast<uint64_t>(NumberIn(row[kCount]));
  const auto* encoded = std::get_if<std::string>(&row.back());
  const auto* own_total = std::get_if<int64_t>(&row[kTotal]);
  if (encoded == nullptr || own_total == nullptr || !sum.values.Add(*encoded)) return;
  // Each value ends in the one byte that lacks the top bit.
  const auto timed = std::ranges::count_if(*encoded, [](char byte) { return (byte & 0x80) == 0; });
  Summary& all = sum.summary;
  if (timed > 0) {
    const auto min = static_cast<int64_t>(NumberIn(row[kMin]));
    all.min = sum.timed == 0 ? min : std::min(all.min, min);
    all.max = std::max(all.max, static_cast<int64_t>(NumberIn(row[kMax])));
    sum.squares +=
        std::pow(NumberIn(row[kDeviation]), 2) * (timed - 1.0) +
        std::pow(NumberIn(row[kMean]) - all.mean, 2) * timed * sum.timed / (timed + sum.timed);
  }
  if (__builtin_add_overflow(all.total, *own_total, &all.total)) all.total = INT64_MAX;
  sum.timed += timed;
  if (table_.columns.end()[-2].key == kEstimatedCountKey) sum.estimated += NumberIn(row.end()[-2]);
  all.mean = all.total / (sum.timed + sum.estimated);
}

void MergedTable::FinishSums() {
  std::vector<SummaryLine> lines;
  double error = 0;
  for (auto& [key, sum] : sums_) {
    Summary& all = sum.summary;
    all.median = std::clamp(sum.values.Median(), 1.0 * all.min, 1.0 * std::max(all.min, all.max));
    all.deviation = sum.timed > 1 ? std::sqrt(sum.squares / (sum.timed - 1.0)) : 0;
    error = std::max(error, sum.values.error());
    lines.push_back({std::move(sum.labels), sum.count,
                     sum.timed + sum.estimated > 0 ? std::optional(all) : std::nullopt,
                     sum.timed > 0});
  }
  table_.columns.pop_back();
  table_.rows = SummaryRows(std::move(lines));
  if (error == 0) return;
  table_.notes.push_back(absl::StrFormat("Medians over all ranks are within %.2g%%.", 100 * error));
}

// The first column is the rank. A row of the middle of each group stands for it.
void MergedTable::FoldRows() {
  std::vector<std::vector<double>> times;
  for (const Row& row : table_.rows) {
    std::vector<double>& own = times.emplace_back();
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string& key = table_.columns[i].key;
      if (key == "median_ns" || key == "busy_ns") own.push_back(NumberIn(row[i]));
    }
  }
  std::vector<Row> rows;
  for (std::vector<size_t>& group : ranks::GroupAlike(times)) {
    std::vector<uint32_t> numbers;
    numbers.reserve(group.size());
    for (const size_t i : group)
      numbers.push_back(static_cast<uint32_t>(NumberIn(table_.rows[i][0])));
    std::ranges::sort(group, {}, [&](size_t i) { return times[i]; });
    rows.push_back(table_.rows[group[group.size() / 2]]);
    rows.back()[0] = RanksText(numbers);
  }
  table_.rows = std::move(rows);
  table_.columns[0] = {"Ranks", "", "", Kind::kName};
  table_.notes.emplace_back(
      "Ranks that behave alike share the row of one of them. --all shows each.");
}

Table MergedTable::Finish(const ReportOptions& options) && {
  if (table_.columns.empty()) return {};
  if (!table_.rows.empty() || !sums_.empty()) table_.notes = notes_.Merged();
  if (reduction_ == Report::Reduction::kValues) {
    FinishSums();
  } else if (options.folds_rows && table_.rows.size() > ranks::kMostSingleRanks) {
    FoldRows();
  }
  return std::move(table_);
}

}  // namespace klt::viewer
