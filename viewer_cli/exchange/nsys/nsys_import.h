// What the parts of the SQLite import share.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string_view>

#include "viewer_cli/exchange/imported.h"
#include "viewer_cli/exchange/nsys/nsys_schema.h"
#include "viewer_cli/io/sqlite_reader.h"

namespace klt::viewer {

struct SqliteImport {
  SqliteReader& file;
  Imported& imported;
  absl::flat_hash_map<int64_t, std::string_view> strings{};

  std::string_view String(std::optional<int64_t> id) const {
    const auto found = id ? strings.find(*id) : strings.end();
    return found != strings.end() ? found->second : "(no name)";
  }
  ImportedProcess& ProcessOf(int64_t global_id) {
    const auto [entry, is_new] = imported.processes.try_emplace(nsys::WithoutThread(global_id));
    if (is_new) entry->second.info.pid = nsys::PidOf(global_id);
    return entry->second;
  }
};

// Both come after the events. The first reads Nsight Systems' tables of processes, devices and
// graph nodes; the second, those that only our own export has.
void ImportSession(SqliteImport& source);
void ImportAdditions(SqliteImport& source);

}  // namespace klt::viewer
