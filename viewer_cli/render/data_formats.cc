// CSV and JSON: every value, unrounded unless Nsight Systems' CSV rounds it.
#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>
#include <unistd.h>

#include <cmath>
#include <iostream>

#include "common/base/kernel_name.h"
#include "common/base/text.h"
#include "viewer_cli/io/json_text.h"
#include "viewer_cli/render/quoted_csv.h"
#include "viewer_cli/render/tables.h"

namespace klt::viewer {
namespace {

// Demangling is slow, and a table names few kernels many times.
class Texts {
 public:
  const std::string& Of(std::string&& cell, Kind kind) = delete;  // The result may be `cell`.
  const std::string& Of(const std::string& cell, Kind kind) {
    if (kind != Kind::kKernel && kind != Kind::kSignature) return cell;
    const auto [name, is_new] = names_.try_emplace(cell);
    if (is_new) name->second = kind == Kind::kKernel ? QualifiedName(cell) : Demangle(cell);
    return name->second;
  }

 private:
  absl::flat_hash_map<std::string, std::string> names_;
};

// `to_terminal`: a file keeps every byte of a name, but a screen would obey some.
std::string CsvText(const std::string& text, bool to_terminal) {
  std::string field = DefusedForSpreadsheets(to_terminal ? Printable(text) : text);
  if (field.find_first_of(",\"\r\n") == std::string::npos) return field;
  return '"' + absl::StrReplaceAll(field, {{"\"", "\"\""}}) + '"';
}

std::string CsvField(const Cell& cell, const Column& column, Texts& texts, bool to_terminal) {
  if (const auto* text = std::get_if<std::string>(&cell))
    return CsvText(texts.Of(*text, column.kind), to_terminal);
  if (const auto* list = std::get_if<TextList>(&cell))
    return CsvText(Join(*list, " > "), to_terminal);
  if (std::holds_alternative<std::monostate>(cell)) return "";
  const auto* whole = std::get_if<int64_t>(&cell);
  if (whole != nullptr && column.kind != Kind::kBytes) return std::to_string(*whole);
  double value = whole != nullptr ? static_cast<double>(*whole) : std::get<double>(cell);
  if (!std::isfinite(value)) return "";
  if (column.kind == Kind::kBytes) value /= 1e6;
  if (column.csv_decimals < 0) return ExactNumber(value);
  // Nsight Systems rounds an exact half up, and printf to even. A double is such a half only if it
  // is an odd multiple of 2^-(decimals + 1): 0.25 is one, and 0.85 lies just below.
  const bool is_half = std::fmod(std::ldexp(std::abs(value), column.csv_decimals + 1), 2) == 1;
  if (is_half) value = std::nextafter(value, 2 * value);
  return absl::StrFormat("%.*f", column.csv_decimals, value == 0 ? 0 : value);
}

std::string JsonText(const std::string& text) {
  std::string json;
  AppendJsonText(text, json);
  return json;
}

std::string JsonValue(const Cell& cell, const Column& column, Texts& texts) {
  if (const auto* text = std::get_if<std::string>(&cell))
    return column.kind == Kind::kJson ? *text : JsonText(texts.Of(*text, column.kind));
  if (const auto* list = std::get_if<TextList>(&cell)) {
    TextList items;
    for (const std::string& item : *list) items.push_back(JsonText(item));
    return "[" + Join(items, ", ") + "]";
  }
  if (const auto* whole = std::get_if<int64_t>(&cell)) return std::to_string(*whole);
  const auto* value = std::get_if<double>(&cell);
  return value != nullptr && std::isfinite(*value) ? ExactNumber(*value) : "null";
}

void WriteJsonRows(const Table& table, std::ostream& out) {
  Texts texts;
  std::vector<std::string> keys;
  keys.reserve(table.columns.size());
  for (const Column& column : table.columns) keys.push_back(JsonText(column.key));
  const char* row_separator = "\n";
  for (const std::vector<Cell>& row : table.rows) {
    out << std::exchange(row_separator, ",\n") << "    {";
    const char* separator = "";
    for (size_t i = 0; i < row.size(); ++i) {
      if (table.columns[i].key.empty()) continue;
      out << std::exchange(separator, ", ") << keys[i] << ": "
          << JsonValue(row[i], table.columns[i], texts);
    }
    out << '}';
  }
  if (!table.rows.empty()) out << "\n  ";
}

}  // namespace

void WriteCsv(const Table& table, std::ostream& out) {
  const bool to_terminal = &out == &std::cout && isatty(STDOUT_FILENO) != 0;
  const auto write_line = [&](const auto& field_of) {
    const char* separator = "";
    for (size_t i = 0; i < table.columns.size(); ++i) {
      if (!table.columns[i].csv.empty()) out << std::exchange(separator, ",") << field_of(i);
    }
    out << '\n';
  };
  write_line([&](size_t i) { return CsvText(table.columns[i].csv, to_terminal); });
  Texts texts;
  for (const std::vector<Cell>& row : table.rows) {
    write_line([&](size_t i) { return CsvField(row[i], table.columns[i], texts, to_terminal); });
  }
}

void WriteJson(const std::vector<Table>& tables, std::ostream& out) {
  out << '{';
  const char* separator = "\n";
  for (const Table& table : tables) {
    out << std::exchange(separator, ",\n") << "  " << JsonText(table.name) << ": [";
    WriteJsonRows(table, out);
    out << ']';
  }
  out << "\n}\n";
}

}  // namespace klt::viewer
