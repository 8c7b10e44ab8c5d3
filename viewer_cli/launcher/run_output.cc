#include "viewer_cli/launcher/run_output.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <map>

#include "proto/trace_paths.h"
#include "viewer_cli/trace/chunk_reader.h"

namespace klt::viewer {
namespace {

namespace fs = std::filesystem;

bool Append(const std::string& from, const std::string& to) {
  std::ifstream source(from, std::ios::binary);
  std::ofstream target(to, std::ios::binary | std::ios::app);
  if (source.peek() != EOF) target << source.rdbuf();
  // A short write leaves the rest of the source unread, without failing the stream.
  const bool copied = source.is_open() && source.peek() == EOF;
  target.close();
  return copied && target.good();
}

}  // namespace

RunOutput::RunOutput(std::string path, bool force)
    : path_(std::move(path)), force_(force), run_id_(RandomId()) {}

absl::Status RunOutput::CheckWritable() const {
  std::error_code ignored;
  const bool exists = fs::exists(path_, ignored);
  if (exists && !fs::is_regular_file(path_, ignored)) {
    return absl::FailedPreconditionError("cannot write " + path_ +
                                         ": it is not a regular file. Name a file with -o.");
  }
  if (!force_ && (exists || !FindParts(path_).empty())) {
    return absl::AlreadyExistsError(path_ + (exists ? " exists" : " exists as part files") +
                                    ". Add -f to replace it, or name another file with -o.");
  }
  const std::string probe = PartPath(path_, run_id_, 0);
  const int descriptor = open(probe.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (descriptor < 0) return absl::PermissionDeniedError(CannotWriteMessage(path_, errno));
  close(descriptor);
  unlink(probe.c_str());
  return absl::OkStatus();
}

std::vector<std::string> RunOutput::Parts() const {
  std::multimap<int64_t, std::string> by_start;
  for (const PartFile& part : FindParts(path_)) {
    if (part.run_id == run_id_) by_start.emplace(FirstWrittenNs(part.path), part.path);
  }
  std::vector<std::string> paths;
  paths.reserve(by_start.size());
  for (const auto& [start_ns, path] : by_start) paths.push_back(path);
  return paths;
}

absl::Status RunOutput::JoinParts() const {
  std::vector<std::string> parts = Parts();
  const std::string kept_as_parts = " The recording is kept as " + parts.front() +
                                    (parts.size() > 1 ? " and the parts beside it." : ".");
  std::erase_if(parts, IsBeingWritten);
  std::error_code error;
  if (!force_ && fs::exists(path_, error)) {
    return absl::AlreadyExistsError(path_ + " appeared while the program ran." + kept_as_parts);
  }
  // Each part is removed only once its bytes are in the first, so a full disk loses nothing.
  for (size_t i = 1; i < parts.size(); ++i) {
    if (!Append(parts[i], parts.front())) {
      return absl::DataLossError(CannotWriteMessage(path_, errno) + kept_as_parts);
    }
    fs::remove(parts[i], error);
  }
  parts.empty() ? static_cast<void>(fs::remove(path_, error))
                : fs::rename(parts.front(), path_, error);
  if (error) return absl::DataLossError(CannotWriteMessage(path_, error.value()) + kept_as_parts);
  for (const PartFile& part : FindParts(path_)) {
    if (force_ && part.run_id != run_id_ && !IsBeingWritten(part.path))
      fs::remove(part.path, error);
  }
  return absl::OkStatus();
}

void RunOutput::DiscardParts() const {
  for (const std::string& part : Parts()) {
    if (!IsBeingWritten(part)) unlink(part.c_str());
  }
}

}  // namespace klt::viewer
