#include "viewer_cli/io/csv_writer.h"

#include <absl/strings/str_replace.h>

#include <algorithm>

namespace klt::viewer {

std::string DefusedForSpreadsheets(const std::string& text) {
  // Some drop the white space that a cell starts with.
  const size_t first = text.find_first_not_of(" \n");
  const bool starts_like_formula =
      first != std::string::npos && std::string_view("=+-@\t\r").find(text[first]) != text.npos;
  const bool is_number = text.size() > 1 && text[0] == '-' &&
                         text.find_first_not_of("0123456789.", 1) == std::string::npos;
  return starts_like_formula && !is_number ? "'" + text : text;
}

void CsvWriter::AddText(const std::string& text) {
  std::string field = DefusedForSpreadsheets(text);
  const bool needs_quotes = std::any_of(field.begin(), field.end(), [](char c) {
    return c == ',' || c == '"' || c == '\r' || c == '\n';
  });
  if (needs_quotes) absl::StrReplaceAll({{"\"", "\"\""}}, &field);
  Add(field, needs_quotes);
}

void CsvWriter::AddNumber(std::string_view digits) { Add(digits, /*needs_quotes=*/false); }

void CsvWriter::Add(std::string_view field, bool needs_quotes) {
  const bool is_quoted = needs_quotes || quotes_ == Quotes::kAlways;
  if (is_quoted) row_ += '"';
  row_ += field;
  if (is_quoted) row_ += '"';
  row_ += ',';
}

void CsvWriter::EndRow() {
  if (!row_.empty()) row_.pop_back();
  row_ += '\n';
  out_ << row_;
  row_.clear();
}

}  // namespace klt::viewer
