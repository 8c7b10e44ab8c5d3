#pragma once

#include <sqlite3.h>

#include <concepts>
#include <cstdint>
#include <deque>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

namespace klt::viewer {

// Fills a new database in one transaction. After an error, every call does nothing.
class SqliteWriter {
 public:
  // NOLINTBEGIN(google-explicit-constructor): so that a row reads as a list of its values.
  struct Value {
    Value(std::nullptr_t) {}
    Value(std::integral auto number) : content(static_cast<int64_t>(number)) {}
    Value(double number) : content(number) {}
    Value(const char* text) : content(std::string_view(text)) {}
    Value(std::string_view text) : content(text) {}
    Value(const std::string& text) : content(std::string_view(text)) {}
    template <typename Content>
    Value(const std::optional<Content>& maybe) : Value(maybe ? Value(*maybe) : Value(nullptr)) {}

    std::variant<std::monostate, int64_t, double, std::string_view> content;
  };
  // NOLINTEND(google-explicit-constructor)

  class Table {
   public:
    // Columns beyond the last value are NULL. Bytes that are not UTF-8 become U+FFFD.
    void Insert(std::initializer_list<Value> row);
    // Otherwise the table exists only once it has a row.
    Table& Create();

   private:
    friend class SqliteWriter;

    SqliteWriter* writer_ = nullptr;
    std::string name_;
    std::string columns_;
    std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> insert_{nullptr, sqlite3_finalize};
  };

  explicit SqliteWriter(const std::string& path);

  // `columns` is "name, name TEXT, ...": those without a type hold integers.
  Table& AddTable(std::string name, std::string columns);

  // Returns the first error; empty if there was none.
  std::string Commit();

 private:
  void Check(int result);

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_{nullptr, sqlite3_close};
  std::deque<Table> tables_;
  std::string error_;
};

}  // namespace klt::viewer
