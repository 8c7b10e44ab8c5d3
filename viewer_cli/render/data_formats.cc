// CSV and JSON: every value, unrounded unless Nsight Systems' CSV rounds it.
#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_format.h>
#include <unistd.h>

#include <cmath>
#include <iostream>

#include "common/base/kernel_name.h"
#include "common/base/text.h"
#include "viewer_cli/io/csv_writer.h"
#include "viewer_cli/io/json_writer.h"
#include "viewer_cli/io/value_text.h"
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

std::string CsvDigits(const Cell& cell, const Column& column) {
  if (std::holds_alternative<std::monostate>(cell)) return column.csv_if_missing;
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

void WriteJsonValue(const Cell& cell, Kind kind, Texts& texts, JsonWriter& json) {
  if (const auto* text = std::get_if<std::string>(&cell)) {
    kind == Kind::kJson ? json.Literal(*text) : json.Value(texts.Of(*text, kind));
  } else if (const auto* list = std::get_if<TextList>(&cell)) {
    json.List(*list);
  } else if (const auto* whole = std::get_if<int64_t>(&cell)) {
    json.Value(*whole);
  } else if (const auto* value = std::get_if<double>(&cell)) {
    json.Value(*value);
  } else {
    json.Literal("null");
  }
}

// `seen` has a bit for each alternative of Cell that the column holds.
const char* ArrowType(unsigned seen, Kind kind) {
  const auto holds = [&](const Cell& like) { return (seen >> like.index() & 1) != 0; };
  if (holds(TextList())) return "list";
  if (holds(std::string())) return "string";
  if (holds(0.0) || kind == Kind::kPercent) return "double";
  if (holds(Count(0))) return "int64";
  return kind <= Kind::kJson ? "string" : kind == Kind::kNumber ? "double" : "int64";
}

// Arrow has one type for a column, so a number among texts becomes one.
void WriteArrowValue(const Cell& cell, Kind kind, std::string_view type, Texts& texts,
                     JsonWriter& json) {
  const auto* text = std::get_if<std::string>(&cell);
  if (text != nullptr && type == "list") {
    json.List(TextList{*text});
  } else if (text == nullptr && type == "string") {
    json.Value(CsvDigits(cell, {}));
  } else {
    WriteJsonValue(cell, kind == Kind::kJson ? Kind::kText : kind, texts, json);
  }
}

}  // namespace

void WriteCsv(const Table& table, std::ostream& out) {
  CsvWriter csv(out, CsvWriter::Quotes::kWhereNeeded);
  // A file keeps every byte of a name, but a screen would obey some.
  const bool to_terminal = &out == &std::cout && isatty(STDOUT_FILENO) != 0;
  const auto add_text = [&](const std::string& text) {
    to_terminal ? csv.AddText(Printable(text)) : csv.AddText(text);
  };
  for (const Column& column : table.columns) {
    if (!column.csv.empty()) add_text(column.csv);
  }
  csv.EndRow();
  Texts texts;
  table.ForEachRow([&](const Row& row) {
    for (size_t i = 0; i < table.columns.size(); ++i) {
      const Column& column = table.columns[i];
      if (column.csv.empty()) continue;
      if (const auto* text = std::get_if<std::string>(&row[i])) {
        add_text(texts.Of(*text, column.kind));
      } else if (const auto* list = std::get_if<TextList>(&row[i])) {
        add_text(Join(*list, " > "));
      } else {
        csv.AddNumber(CsvDigits(row[i], column));
      }
    }
    csv.EndRow();
  });
}

void WriteJson(const std::vector<Table>& tables, std::ostream& out) {
  JsonWriter json(out, JsonWriter::Layout::kSpaced);
  json.BeginObject();
  for (const Table& table : tables) {
    Texts texts;
    json.Key(table.name).BeginArray();
    table.ForEachRow([&](const Row& row) {
      json.BeginObject();
      for (size_t i = 0; i < row.size(); ++i) {
        const Column& column = table.columns[i];
        if (!column.key.empty()) WriteJsonValue(row[i], column.kind, texts, json.Key(column.key));
      }
      json.End();
    });
    json.End();
  }
  json.End();
}

void WriteJsonLines(const Table& table, std::ostream& out) {
  std::vector<unsigned> seen(table.columns.size());
  table.ForEachRow([&](const Row& row) {
    for (size_t i = 0; i < row.size(); ++i) seen[i] |= 1U << row[i].index();
  });
  std::vector<std::string_view> types;
  JsonWriter schema;
  schema.BeginObject();
  for (const Column& column : table.columns) {
    types.emplace_back(ArrowType(seen[types.size()], column.kind));
    if (!column.key.empty()) schema.Add(column.key, types.back());
  }
  out << schema.End().text() << '\n';
  Texts texts;
  table.ForEachRow([&](const Row& row) {
    JsonWriter json;
    json.BeginObject();
    for (size_t i = 0; i < row.size(); ++i) {
      const Column& column = table.columns[i];
      if (column.key.empty() || std::holds_alternative<std::monostate>(row[i])) continue;
      WriteArrowValue(row[i], column.kind, types[i], texts, json.Key(column.key));
    }
    out << json.End().text() << '\n';
  });
}

}  // namespace klt::viewer
