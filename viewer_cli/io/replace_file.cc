#include "viewer_cli/io/replace_file.h"

#include <cerrno>
#include <filesystem>
#include <fstream>

#include "common/base/text.h"
#include "common/run/trace_paths.h"

namespace klt::viewer {
namespace {

namespace fs = std::filesystem;

// Also when memory runs out half-way.
struct Draft {
  std::string path;

  ~Draft() {
    std::error_code ignored;
    fs::remove(path, ignored);
  }
};

}  // namespace

absl::Status CheckOutput(const std::vector<std::string>& inputs, const std::string& output,
                         bool may_replace) {
  std::error_code ignored;
  for (const std::string& path : inputs) {
    if (fs::equivalent(path, output, ignored)) {
      return absl::InvalidArgumentError(path +
                                        " is both read and written. Name another file with -o.");
    }
  }
  if (may_replace || !fs::is_regular_file(output, ignored)) return absl::OkStatus();
  return absl::AlreadyExistsError(output +
                                  " exists. Add -f to replace it, or name another file with -o.");
}

absl::Status ReplaceFile(const std::string& path,
                         const std::function<std::string(const std::string& draft)>& write) {
  std::error_code error;
  const bool exists = fs::exists(path, error);
  if (exists && !fs::is_regular_file(path, error)) {
    return absl::FailedPreconditionError("cannot write " + path +
                                         ": it is not a regular file. Name a file with -o.");
  }
  // A link stays a link.
  const std::string target = exists ? fs::canonical(path, error).string() : path;
  const Draft draft{target + "." + Hex(RandomId()) + ".tmp"};
  if (!std::ofstream(draft.path)) {
    return absl::PermissionDeniedError(CannotWriteMessage(path, errno));
  }
  std::string problem = write(draft.path);
  if (problem.empty()) {
    fs::rename(draft.path, target, error);
    if (!error) return absl::OkStatus();
    problem = error.message();
  }
  return absl::DataLossError("cannot write " + path + ": " + problem +
                             ". Make room there, or name another file with -o.");
}

}  // namespace klt::viewer
