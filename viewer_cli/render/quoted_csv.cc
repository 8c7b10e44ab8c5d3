#include "viewer_cli/render/quoted_csv.h"

#include <array>
#include <charconv>
#include <cmath>

#include "common/base/text.h"
#include "viewer_cli/io/csv_writer.h"

namespace klt::viewer {
namespace {

std::string DigitsOf(const Cell& cell) {
  if (const auto* whole = std::get_if<int64_t>(&cell)) return std::to_string(*whole);
  const auto* value = std::get_if<double>(&cell);
  if (value == nullptr || !std::isfinite(*value)) return "";
  std::array<char, 400> digits{};  // Enough for any double.
  return {digits.data(),
          std::to_chars(digits.begin(), digits.end(), *value, std::chars_format::fixed).ptr};
}

}  // namespace

void WriteQuotedCsv(const Table& table, std::ostream& out) {
  CsvWriter csv(out, CsvWriter::Quotes::kAlways);
  for (const Column& column : table.columns) csv.AddText(Printable(column.csv));
  csv.EndRow();
  for (const std::vector<Cell>& row : table.rows) {
    for (const Cell& cell : row) {
      const auto* text = std::get_if<std::string>(&cell);
      text != nullptr ? csv.AddText(Printable(*text)) : csv.AddNumber(DigitsOf(cell));
    }
    csv.EndRow();
  }
}

}  // namespace klt::viewer
