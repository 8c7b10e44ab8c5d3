#include "viewer_cli/io/sqlite_writer.h"

#include <absl/strings/str_cat.h>

#include <vector>

#include "common/base/text.h"
#include "viewer_cli/io/value_text.h"

namespace klt::viewer {
namespace {

int Bind(sqlite3_stmt* statement, int index, const SqliteWriter::Value& value) {
  if (const auto* whole = std::get_if<int64_t>(&value.content)) {
    return sqlite3_bind_int64(statement, index, *whole);
  }
  if (const auto* number = std::get_if<double>(&value.content)) {
    return sqlite3_bind_double(statement, index, *number);
  }
  if (const auto* text = std::get_if<std::string_view>(&value.content)) {
    // Python's sqlite3, and so `nsys stats`, fails on anything else.
    const std::string valid = ValidUtf8(*text);
    return sqlite3_bind_text64(statement, index, valid.data(), valid.size(), SQLITE_TRANSIENT,
                               SQLITE_UTF8);
  }
  return SQLITE_OK;
}

}  // namespace

SqliteWriter::SqliteWriter(const std::string& path) {
  sqlite3* database = nullptr;
  // SQLite reads a name that starts with "file:" as a URI.
  const int result =
      sqlite3_open_v2((path.starts_with('/') ? path : "./" + path).c_str(), &database,
                      SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
  database_.reset(database);
  Check(result);
  // A file that fails is thrown away, so it needs no journal.
  Check(sqlite3_exec(database, "PRAGMA journal_mode = OFF; BEGIN", nullptr, nullptr, nullptr));
}

void SqliteWriter::Check(int result) {
  if (result != SQLITE_OK && result != SQLITE_DONE && error_.empty()) {
    error_ = sqlite3_errmsg(database_.get());
  }
}

SqliteWriter::Table& SqliteWriter::AddTable(std::string name, std::string columns) {
  Table& table = tables_.emplace_back();
  table.writer_ = this;
  table.name_ = std::move(name);
  table.columns_ = std::move(columns);
  return table;
}

SqliteWriter::Table& SqliteWriter::Table::Create() {
  if (insert_ != nullptr || !writer_->error_.empty()) return *this;
  std::vector<std::string> columns;
  for (const std::string_view column : SplitList(columns_, ",")) {
    columns.push_back(std::string(column) + (column.find(' ') == column.npos ? " INTEGER" : ""));
  }
  sqlite3* const database = writer_->database_.get();
  const std::string create = absl::StrCat("CREATE TABLE ", name_, " (", Join(columns, ", "), ")");
  writer_->Check(sqlite3_exec(database, create.c_str(), nullptr, nullptr, nullptr));
  const std::string insert =
      absl::StrCat("INSERT INTO ", name_, " VALUES (",
                   Join(std::vector<std::string>(columns.size(), "?"), ", "), ")");
  sqlite3_stmt* statement = nullptr;
  writer_->Check(sqlite3_prepare_v2(database, insert.c_str(), -1, &statement, nullptr));
  insert_.reset(statement);
  return *this;
}

void SqliteWriter::Table::Insert(std::initializer_list<Value> row) {
  Create();
  if (!writer_->error_.empty()) return;
  sqlite3_clear_bindings(insert_.get());
  int index = 0;
  for (const Value& value : row) writer_->Check(Bind(insert_.get(), ++index, value));
  writer_->Check(sqlite3_step(insert_.get()));
  sqlite3_reset(insert_.get());
}

std::string SqliteWriter::Commit() {
  if (error_.empty()) Check(sqlite3_exec(database_.get(), "COMMIT", nullptr, nullptr, nullptr));
  return error_;
}

}  // namespace klt::viewer
