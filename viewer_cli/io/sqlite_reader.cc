#include "viewer_cli/io/sqlite_reader.h"

#include "viewer_cli/io/limits.h"

namespace klt::viewer {

int SqliteReader::Row::IndexOf(std::string_view column) const {
  const auto found = columns_.find(column);
  const bool has_value =
      found != columns_.end() && sqlite3_column_type(statement_, found->second) != SQLITE_NULL;
  return has_value ? found->second : -1;
}

std::optional<int64_t> SqliteReader::Row::Integer(std::string_view column) const {
  const int index = IndexOf(column);
  if (index < 0) return std::nullopt;
  return sqlite3_column_int64(statement_, index);
}

std::optional<double> SqliteReader::Row::Real(std::string_view column) const {
  const int index = IndexOf(column);
  if (index < 0) return std::nullopt;
  return sqlite3_column_double(statement_, index);
}

std::optional<std::string> SqliteReader::Row::Text(std::string_view column) const {
  const int index = IndexOf(column);
  if (index < 0) return std::nullopt;
  const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement_, index));
  return text != nullptr ? std::string(text, sqlite3_column_bytes(statement_, index)) : "";
}

int64_t SqliteReader::Row::operator[](std::string_view column) const {
  if (!columns_.contains(column)) missing_->insert(table_ + "." + std::string(column));
  return Integer(column).value_or(0);
}

SqliteReader::SqliteReader(const std::string& path) {
  sqlite3* database = nullptr;
  // SQLite reads a name that starts with "file:" as a URI.
  const int result =
      sqlite3_open_v2((path.starts_with('/') ? path : "./" + path).c_str(), &database,
                      SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, nullptr);
  database_.reset(database);
  if (result != SQLITE_OK) {
    error_ = sqlite3_errstr(result);
    return;
  }
  // A view is a query of the file's choosing, which need never end.
  sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
  sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
  sqlite3_drop_modules(database, nullptr);
  sqlite3_limit(database, SQLITE_LIMIT_LENGTH, kMaxItemBytes);
}

bool SqliteReader::HasTable(const std::string& table) const {
  const std::string query = "SELECT * FROM " + table + " LIMIT 0";
  return sqlite3_exec(database_.get(), query.c_str(), nullptr, nullptr, nullptr) == SQLITE_OK;
}

bool SqliteReader::ForEachRow(const std::string& table,
                              const std::function<void(const Row&)>& visit) {
  if (!error_.empty()) return false;
  Row row;
  const std::string query = "SELECT * FROM " + table;
  int result = sqlite3_prepare_v2(database_.get(), query.c_str(), -1, &row.statement_, nullptr);
  if (result == SQLITE_ERROR) return false;
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(row.statement_,
                                                                    sqlite3_finalize);
  if (result == SQLITE_OK) {
    row.table_ = table;
    row.missing_ = &missing_columns_;
    result = sqlite3_step(row.statement_);
    // After the first step, which may prepare the statement anew and so free the names.
    for (int i = 0; i < sqlite3_column_count(row.statement_); ++i) {
      row.columns_[sqlite3_column_name(row.statement_, i)] = i;
    }
    for (; result == SQLITE_ROW; result = sqlite3_step(row.statement_)) visit(row);
  }
  if (result == SQLITE_TOOBIG) {
    error_ = table + " has a value of over " + std::to_string(kMaxItemBytes >> 20) + " MiB";
  } else if (result != SQLITE_DONE) {
    error_ = sqlite3_errstr(result);
  }
  return true;
}

}  // namespace klt::viewer
