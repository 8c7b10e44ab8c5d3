#include "viewer_cli/exchange/sqlite_export.h"

#include <absl/strings/str_cat.h>

#include <cerrno>
#include <filesystem>
#include <fstream>

#include "proto/text.h"
#include "proto/trace_paths.h"
#include "viewer_cli/exchange/export_context.h"

namespace klt::viewer {
namespace {

namespace fs = std::filesystem;

std::string WriteTables(const Trace& trace, const std::string& path) {
  SqliteWriter file(path);
  ExportContext context(trace, file);
  ExportSession(context);
  ExportEvents(context);
  ExportAdditions(context);
  return file.Commit();
}

}  // namespace

absl::Status ExportSqlite(const Trace& trace, const std::string& path) {
  std::error_code error;
  if (fs::exists(path, error) && !fs::is_regular_file(path, error)) {
    return absl::FailedPreconditionError("cannot write " + path +
                                         ": it is not a regular file. Name a file with -o.");
  }
  const std::string draft = absl::StrCat(path, ".", Hex(RandomId()), ".tmp");
  if (!std::ofstream(draft)) return absl::PermissionDeniedError(CannotWriteMessage(path, errno));
  std::string problem = WriteTables(trace, draft);
  if (problem.empty()) {
    fs::rename(draft, path, error);
    if (!error) return absl::OkStatus();
    problem = error.message();
  }
  fs::remove(draft, error);
  return absl::DataLossError(absl::StrCat("cannot write ", path, ": ", problem,
                                          ". Make room there, or name another file with -o."));
}

}  // namespace klt::viewer
