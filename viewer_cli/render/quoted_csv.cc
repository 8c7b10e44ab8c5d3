#include "viewer_cli/render/quoted_csv.h"

#include <absl/strings/str_replace.h>

#include <array>
#include <charconv>
#include <utility>

#include "proto/text.h"

namespace klt::viewer {
namespace {

std::string FieldOf(const Cell& cell) {
  if (const auto* whole = std::get_if<int64_t>(&cell)) return std::to_string(*whole);
  if (const auto* value = std::get_if<double>(&cell)) {
    std::array<char, 400> digits{};  // Enough for any double.
    return {digits.data(),
            std::to_chars(digits.begin(), digits.end(), *value, std::chars_format::fixed).ptr};
  }
  const auto* text = std::get_if<std::string>(&cell);
  if (text == nullptr) return "";
  // A spreadsheet would run text that starts with one of these as a formula.
  return (text->find_first_of("=+-@") == 0 ? "'" : "") +
         absl::StrReplaceAll(Printable(*text), {{"\"", "\"\""}});
}

void WriteLine(const std::vector<Cell>& cells, std::ostream& out) {
  const char* separator = "";
  for (const Cell& cell : cells)
    out << std::exchange(separator, ",") << '"' << FieldOf(cell) << '"';
  out << '\n';
}

}  // namespace

void WriteQuotedCsv(const Table& table, std::ostream& out) {
  std::vector<Cell> headings;
  headings.reserve(table.columns.size());
  for (const Column& column : table.columns) headings.emplace_back(column.csv);
  WriteLine(headings, out);
  for (const std::vector<Cell>& row : table.rows) WriteLine(row, out);
}

}  // namespace klt::viewer
