#pragma once

#include <absl/container/flat_hash_map.h>
#include <sqlite3.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace klt::viewer {

// Reads whole tables by column name, since Nsight Systems' columns vary with its version.
class SqliteReader {
 public:
  class Row {
   public:
    // These give nothing for NULL and for a column that the table lacks.
    std::optional<int64_t> Integer(std::string_view column) const;
    std::optional<double> Real(std::string_view column) const;
    std::optional<std::string> Text(std::string_view column) const;
    // 0 for NULL. A column that the table lacks is noted in missing_columns().
    int64_t operator[](std::string_view column) const;
    uint32_t Small(std::string_view column) const { return static_cast<uint32_t>((*this)[column]); }

   private:
    friend class SqliteReader;
    int IndexOf(std::string_view column) const;

    sqlite3_stmt* statement_ = nullptr;
    absl::flat_hash_map<std::string_view, int> columns_;
    std::string table_;
    std::set<std::string>* missing_ = nullptr;
  };

  explicit SqliteReader(const std::string& path);

  bool HasTable(const std::string& table) const;
  // Returns false if there is no such table.
  bool ForEachRow(const std::string& table, const std::function<void(const Row&)>& visit);

  // The first error other than a missing table; empty if there was none.
  const std::string& error() const { return error_; }
  const std::set<std::string>& missing_columns() const { return missing_columns_; }

 private:
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_{nullptr, sqlite3_close};
  std::string error_;
  std::set<std::string> missing_columns_;
};

}  // namespace klt::viewer
