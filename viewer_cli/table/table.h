// What an analysis returns. Every output format is drawn from it, so all show the same numbers.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace klt::viewer {

// An array in JSON, and joined by " > " elsewhere.
using TextList = std::vector<std::string>;

// The empty alternative is a missing value, which is never shown as zero.
using Cell = std::variant<std::monostate, int64_t, double, std::string, TextList>;

inline Cell Count(uint64_t count) { return static_cast<int64_t>(count); }

template <typename Value>
Cell Maybe(const std::optional<Value>& value) {
  return value ? Cell(*value) : Cell();
}

// An empty text is a missing value.
inline Cell Given(std::string_view text) { return text.empty() ? Cell() : Cell(std::string(text)); }

enum class Kind {
  kText,
  kName,       // Text that names the row; the terminal shortens it to fit.
  kKernel,     // A symbol, shown without return type and parameters.
  kSignature,  // A symbol, shown whole in CSV and JSON, as Nsight Systems does.
  kJson,       // Text that is a JSON value, and stands as one in JSON.
  kId,
  kNumber,
  kDuration,  // Nanoseconds.
  kTime,      // Nanoseconds on the trace's axis.
  kBytes,     // Megabytes in CSV, as Nsight Systems has them.
  kPercent,
};

struct Column {
  // A column with no heading for a format is left out of that format.
  std::string title{};  // In the terminal.
  std::string csv{};
  std::string key{};  // In JSON.
  Kind kind = Kind::kText;
  int drop_order = 0;           // A narrow terminal drops the highest first, never 0, and wraps -1.
  int csv_decimals = -1;        // For fractions; -1 keeps every digit.
  bool is_shown_empty = false;  // Otherwise the terminal leaves out a column without values.
  const char* csv_if_missing = "";
};

using Row = std::vector<Cell>;
using RowVisitor = std::function<void(const Row&)>;

struct Table {
  std::string name{};  // Its key in JSON.
  std::string title{};
  std::vector<Column> columns{};
  std::vector<Row> rows{};
  std::vector<std::string> notes{};  // How the numbers were got, for the terminal.
  bool is_list_of_records = false;   // The terminal shows each row as "heading: value" lines.
  // In place of `rows`, where there is one for each event: makes them, at least one, as they are
  // written. It may run several times, and reads the trace, which must outlive the table.
  std::function<void(const RowVisitor&)> stream{};

  bool empty() const { return rows.empty() && !stream; }
  void ForEachRow(const RowVisitor& visit) const {
    for (const Row& row : rows) visit(row);
    if (stream) stream(visit);
  }
};

}  // namespace klt::viewer
