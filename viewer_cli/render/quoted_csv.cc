#include "viewer_cli/render/quoted_csv.h"

#include <absl/strings/str_replace.h>

#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "common/base/text.h"

namespace klt::viewer {
namespace {

std::string FieldOf(const Cell& cell) {
  if (const auto* whole = std::get_if<int64_t>(&cell)) return std::to_string(*whole);
  if (const auto* value = std::get_if<double>(&cell)) {
    if (!std::isfinite(*value)) return "";
    std::array<char, 400> digits{};  // Enough for any double.
    return {digits.data(),
            std::to_chars(digits.begin(), digits.end(), *value, std::chars_format::fixed).ptr};
  }
  const auto* text = std::get_if<std::string>(&cell);
  if (text == nullptr) return "";
  return absl::StrReplaceAll(DefusedForSpreadsheets(Printable(*text)), {{"\"", "\"\""}});
}

void WriteLine(const std::vector<Cell>& cells, std::ostream& out) {
  const char* separator = "";
  for (const Cell& cell : cells)
    out << std::exchange(separator, ",") << '"' << FieldOf(cell) << '"';
  out << '\n';
}

}  // namespace

std::string DefusedForSpreadsheets(const std::string& text) {
  // Some drop the white space that a cell starts with.
  const size_t first = text.find_first_not_of(" \n");
  const bool starts_like_formula =
      first != std::string::npos && text.find_first_of("=+-@\t\r", first) == first;
  const bool is_number = text.size() > 1 && text[0] == '-' &&
                         text.find_first_not_of("0123456789.", 1) == std::string::npos;
  return starts_like_formula && !is_number ? "'" + text : text;
}

void WriteQuotedCsv(const Table& table, std::ostream& out) {
  std::vector<Cell> headings;
  headings.reserve(table.columns.size());
  for (const Column& column : table.columns) headings.emplace_back(column.csv);
  WriteLine(headings, out);
  for (const std::vector<Cell>& row : table.rows) WriteLine(row, out);
}

}  // namespace klt::viewer
