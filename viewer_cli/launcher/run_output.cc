#include "viewer_cli/launcher/run_output.h"

#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <map>

#include "common/run/clock.h"
#include "common/run/trace_activity.h"
#include "common/run/trace_paths.h"
#include "viewer_cli/trace/chunk_reader.h"

namespace klt::viewer {
namespace {

namespace fs = std::filesystem;

// Small enough that a slow disk does not pass the deadline by much.
constexpr size_t kBlockBytes = 64 << 10;
// A file system may keep less than a block inside the file's entry, which a full disk allows.
constexpr size_t kProbeBytes = 1024;

// These return an errno value, or 0.
int WriteAll(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0) return errno;
    bytes.remove_prefix(written);
  }
  return 0;
}

// NFS tells of a full disk only here.
int Close(int descriptor, int earlier_error) {
  return close(descriptor) != 0 && earlier_error == 0 ? errno : earlier_error;
}

// All of `from` or nothing. Gives ETIME at the deadline.
int Append(const std::string& from, const std::string& to, int64_t deadline_ns) {
  std::ifstream source(from, std::ios::binary);
  const int target = source ? open(to.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
  if (target < 0) return errno;
  const off_t size_before = lseek(target, 0, SEEK_END);
  std::string block(kBlockBytes, '\0');
  int error = 0;
  while (error == 0 && source.read(block.data(), kBlockBytes).gcount() > 0) {
    const std::string_view bytes(block.data(), source.gcount());
    error = NowNs() < deadline_ns ? WriteAll(target, bytes) : ETIME;
  }
  error = Close(target, source.bad() ? EIO : error);
  std::error_code ignored;  // Readers take a chunk that is there twice only once.
  if (error != 0) fs::resize_file(to, size_before, ignored);
  return error;
}

std::string KeptAs(const std::vector<std::string>& parts) {
  if (parts.size() == 1) return " The recording is kept as " + parts.front() + ".";
  const std::string& part = parts.front();
  return absl::StrCat(" Nothing is lost: the recording is kept as ", parts.size(), " files ",
                      part.substr(0, part.rfind('-')), "-*.part, which `cat` can join.");
}

}  // namespace

RunOutput::RunOutput(NameClaim claim, bool force)
    : claim_(std::move(claim)), force_(force), run_id_(RandomId()) {
  if (force) claim_.Override();
}

absl::Status RunOutput::CheckWritable() const {
  std::error_code ignored;
  const bool exists = fs::exists(path(), ignored);
  if (exists && !fs::is_regular_file(path(), ignored)) {
    return absl::FailedPreconditionError("cannot write " + path() +
                                         ": it is not a regular file. Name a file with -o.");
  }
  if (claim_.rival() != 0) {
    return absl::AlreadyExistsError(absl::StrCat(path(), " is being recorded by process ",
                                                 claim_.rival(), ". Name another file with -o."));
  }
  if (!force_ && (exists || claim_.is_refused() || !FindParts(path()).empty())) {
    const char* obstacle = exists                ? " exists"
                           : claim_.is_refused() ? " is or was being recorded by another run"
                                                 : " exists as part files";
    return absl::AlreadyExistsError(path() + obstacle +
                                    ". Add -f to replace it, or name another file with -o.");
  }
  const std::string probe = PartPath(path(), run_id_, 0);
  const int descriptor = open(probe.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  const int error =
      descriptor < 0 ? errno : Close(descriptor, WriteAll(descriptor, std::string(kProbeBytes, 0)));
  unlink(probe.c_str());
  if (error != 0) return absl::PermissionDeniedError(CannotWriteMessage(path(), error));
  return absl::OkStatus();
}

std::vector<std::string> RunOutput::Parts() const {
  std::multimap<int64_t, std::string> by_start;
  for (const PartFile& part : FindParts(path())) {
    if (part.run_id == run_id_) by_start.emplace(FirstWrittenNs(part.path), part.path);
  }
  std::vector<std::string> paths;
  paths.reserve(by_start.size());
  for (const auto& [start_ns, path] : by_start) paths.push_back(path);
  return paths;
}

absl::StatusOr<size_t> RunOutput::JoinParts(int64_t deadline_ns) const {
  std::error_code error;
  if (!force_ && fs::exists(path(), error)) {
    return absl::AlreadyExistsError(path() + " appeared while the program ran." + KeptAs(Parts()));
  }
  std::vector<std::string> parts = Parts();
  // The first part becomes the trace, and readers know its run's other parts by its chunks.
  const bool has_choice = parts.size() > 1;
  std::erase_if(parts, [&](const std::string& part) {
    if (MayStillBeWritten(part)) return true;
    if (!has_choice || FirstWrittenNs(part) != 0) return false;
    if (fs::is_empty(part, error)) fs::remove(part, error);
    return true;
  });
  // Each part is removed only once its bytes are in the first, so a full disk loses nothing.
  size_t joined = std::min<size_t>(parts.size(), 1);
  for (; joined < parts.size(); ++joined) {
    const int failure = Append(parts[joined], parts.front(), deadline_ns);
    if (failure == ETIME) break;
    if (failure != 0) {
      return absl::DataLossError(CannotWriteMessage(path(), failure) + KeptAs(Parts()));
    }
    fs::remove(parts[joined], error);
  }
  parts.empty() ? static_cast<void>(fs::remove(path(), error))
                : fs::rename(parts.front(), path(), error);
  if (error)
    return absl::DataLossError(CannotWriteMessage(path(), error.value()) + KeptAs(Parts()));
  for (const PartFile& part : FindParts(path())) {
    if (force_ && part.run_id != run_id_ && !MayStillBeWritten(part.path)) {
      fs::remove(part.path, error);
    }
  }
  return parts.size() - joined;
}

void RunOutput::DiscardParts() const {
  for (const std::string& part : Parts()) {
    if (!MayStillBeWritten(part)) unlink(part.c_str());
  }
}

}  // namespace klt::viewer
