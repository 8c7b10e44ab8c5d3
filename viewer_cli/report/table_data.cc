#include "viewer_cli/report/table_data.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

#include "viewer_cli/model/wording.h"
#include "viewer_cli/render/tables.h"
#include "viewer_cli/report/timeline_rows.h"

namespace klt::viewer::report {
namespace {

bool IsKernel(Kind kind) { return kind == Kind::kKernel || kind == Kind::kSignature; }

const char* RoleOf(const Column& column) {
  const Kind kind = column.kind;
  if (column.key == "source") return "code";
  if (IsKernel(kind)) return "kernel";
  if (kind == Kind::kName) return "name";
  if (kind == Kind::kText) return "text";
  return kind == Kind::kPercent ? "percent" : "number";
}

Json SortValue(const Cell& cell) {
  if (const auto* whole = std::get_if<int64_t>(&cell)) return *whole;
  if (const auto* value = std::get_if<double>(&cell)) return *value;
  return {};
}

template <typename Value>
std::optional<Value> ValueUnder(std::string_view key, const Table& table, const Row& row) {
  for (size_t i = 0; i < row.size(); ++i) {
    const std::string& own = table.columns[i].key;
    const auto* value = std::get_if<Value>(&row[i]);
    if (value != nullptr && (own == key || own == "after_" + std::string(key))) return *value;
  }
  return std::nullopt;
}

std::optional<size_t> KernelOf(const Table& table, const Row& row, const KernelIndex& kernels) {
  for (size_t i = 0; i < row.size(); ++i) {
    const auto* symbol = std::get_if<std::string>(&row[i]);
    if (!IsKernel(table.columns[i].kind) || symbol == nullptr) continue;
    return kernels.Find(*symbol, {ValueUnder<std::string>("grid", table, row),
                                  ValueUnder<std::string>("block", table, row),
                                  ValueUnder<int64_t>("code_variant", table, row)});
  }
  return std::nullopt;
}

Json PlaceOf(const Table& table, const Row& row) {
  const auto file = ValueUnder<std::string>("file", table, row);
  const auto line = ValueUnder<int64_t>("line", table, row);
  return file && line ? Json::Object({{"file", *file}, {"line", *line}}) : Json();
}

// A comparison shows finished text, and has the number in a column that the terminal leaves out.
size_t SortColumnOf(const Table& table, size_t column) {
  if (!table.columns[column].csv.empty() || table.columns[column].kind != Kind::kNumber)
    return column;
  const std::string title = absl::AsciiStrToLower(table.columns[column].title);
  for (const char* suffix : {"_percent", "_ns", "_median_ns", "_saved_ns", ""}) {
    const auto found = std::ranges::find(table.columns, title + suffix, &Column::key);
    if (found != table.columns.end()) return found - table.columns.begin();
  }
  return column;
}

bool IsTree(const Table& table) {
  return std::ranges::count(table.columns, "depth", &Column::key) > 0;
}

// The row that stands for those left out has only its indentation to tell.
size_t DepthOf(const Table& table, const Row& row) {
  if (const auto depth = ValueUnder<int64_t>("depth", table, row)) return *depth;
  return std::get<std::string>(row.front()).find_first_not_of(' ') / 2;
}

std::vector<const Row*> RowsToKeep(const Table& table) {
  std::vector<const Row*> rows;
  rows.reserve(table.rows.size());
  for (const Row& row : table.rows) rows.push_back(&row);
  if (rows.size() <= kMostRows) return rows;
  if (IsTree(table))
    std::ranges::stable_sort(rows, {}, [&](const Row* row) { return DepthOf(table, *row); });
  rows.resize(kMostRows);
  std::ranges::sort(rows);
  return rows;
}

// What the timeline calls it, if it is drawn there.
Json EventOf(const Table& table, const Row& row) {
  if (table.name.starts_with("cuda_gpu_mem_") || table.name == "cuda_api_sum") {
    const auto name = std::ranges::find(table.columns, Kind::kName, &Column::kind);
    return name != table.columns.end() ? CellText(row[name - table.columns.begin()], Kind::kName)
                                       : Json();
  }
  const auto name = ValueUnder<std::string>("name", table, row);
  if (table.name != "nvtx_tree" || !name || name->empty() ||
      ValueUnder<int64_t>("captured", table, row) != 0 || DepthOf(table, row) >= kMostRowsOfLane) {
    return {};
  }
  return TerminalRangeName("", *name);
}

}  // namespace

std::string NoteForPage(std::string note) {
  absl::StrReplaceAll({{"--all shows", "`kernelight stats --all` shows"},
                       {"-r module_tree:layers", "`kernelight stats -r module_tree:layers`"}},
                      &note);
  return note;
}

Json TableData(const Table& table, const KernelIndex& kernels) {
  const std::vector<const Row*> rows = RowsToKeep(table);
  const bool is_tree = IsTree(table);
  std::vector<size_t> shown;
  std::vector<size_t> sorted_by;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    const auto has_value = [&](const Row* row) { return (*row)[i].index() != 0; };
    if (table.columns[i].title.empty() || std::ranges::none_of(rows, has_value)) continue;
    shown.push_back(i);
    sorted_by.push_back(SortColumnOf(table, i));
  }
  const auto text_of = [&](const Row& row, size_t i) -> Json {
    if (std::holds_alternative<std::monostate>(row[i])) return {};
    const std::string text = CellText(row[i], table.columns[i].kind);
    if (IsKernel(table.columns[i].kind)) return kernels.NameOf(text);
    return is_tree && i == 0 ? Trim(text) : text;
  };
  const auto row_data = [&](const Row* row) {
    return Json::Object(
        {{"texts", Json::Each(shown, [&](size_t i) { return text_of(*row, i); })},
         {"values", Json::Each(sorted_by, [&](size_t i) { return SortValue((*row)[i]); })},
         {"depth", is_tree ? DepthOf(table, *row) : 0},
         {"kernel", KernelOf(table, *row, kernels)},
         {"place", PlaceOf(table, *row)},
         {"event", EventOf(table, *row)}});
  };
  const auto column_data = [&](size_t i) {
    return Json::Object({{"title", table.columns[i].title}, {"role", RoleOf(table.columns[i])}});
  };
  std::vector<std::string> notes = table.notes;
  if (rows.size() < table.rows.size()) {
    notes.push_back(CountOf(table.rows.size() - rows.size(), "more row is", "more rows are") +
                    " not in this report. The terminal's commands give them all.");
  }
  return Json::Object({{"name", table.name},
                       {"title", table.title},
                       {"columns", Json::Each(shown, column_data)},
                       {"rows", Json::Each(rows, row_data)},
                       {"notes", Json::Each(notes, NoteForPage)},
                       {"isRecords", table.is_list_of_records}});
}

}  // namespace klt::viewer::report
