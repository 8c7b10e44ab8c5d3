#include "viewer_cli/report/table_data.h"

#include <algorithm>
#include <map>
#include <span>

#include "viewer_cli/model/wording.h"
#include "viewer_cli/render/short_name.h"
#include "viewer_cli/render/tables.h"

namespace klt::viewer::report {
namespace {

constexpr size_t kMostRows = 10'000;
constexpr size_t kKernelNameWidth = 110;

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

}  // namespace

std::string PageKernelName(std::string_view symbol) {
  return ShortKernelName(symbol, kKernelNameWidth);
}

Json TableData(const Table& table, const KernelIndex& kernels) {
  const std::span rows(table.rows.data(), std::min(table.rows.size(), kMostRows));
  std::vector<size_t> shown;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    const auto has_value = [&](const Row& row) { return row[i].index() != 0; };
    if (!table.columns[i].title.empty() && std::any_of(rows.begin(), rows.end(), has_value)) {
      shown.push_back(i);
    }
  }
  std::map<std::string, std::string> short_names;
  const auto text_of = [&](const Cell& cell, Kind kind) -> Json {
    if (std::holds_alternative<std::monostate>(cell)) return {};
    std::string text = CellText(cell, kind);
    if (!IsKernel(kind)) return text;
    const auto [name, is_new] = short_names.try_emplace(text);
    if (is_new) name->second = PageKernelName(text);
    return name->second;
  };
  const auto row_data = [&](const Row& row) {
    return Json::Object(
        {{"texts",
          Json::Each(shown, [&](size_t i) { return text_of(row[i], table.columns[i].kind); })},
         {"values", Json::Each(shown, [&](size_t i) { return SortValue(row[i]); })},
         {"kernel", KernelOf(table, row, kernels)},
         {"place", PlaceOf(table, row)}});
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
                       {"notes", notes},
                       {"isRecords", table.is_list_of_records}});
}

}  // namespace klt::viewer::report
