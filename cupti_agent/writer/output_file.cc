#include "cupti_agent/writer/output_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <filesystem>
#include <thread>
#include <utility>

#include "cupti_agent/writer/host.h"
#include "proto/chunk_frame.h"
#include "proto/failure.h"
#include "proto/trace_paths.h"

namespace klt::agent {
namespace {

namespace fs = std::filesystem;

constexpr int kCreateFlags = O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC;
constexpr mode_t kFileMode = 0666;

[[noreturn]] void CannotWrite(const std::string& path) {
  throw Failure(notice::kOutputFailed, CannotWriteMessage(path, errno));
}

// For what another process is about to do, and so never for long.
template <typename Condition>
void WaitBrieflyUntil(Condition condition) {
  const int64_t deadline_ns = NowNs() + 2'000'000'000;
  while (!condition() && NowNs() < deadline_ns) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

// A job's ranks start together. Without turns, one would replace the file that another has just
// created. Where the folder cannot be locked, they go on without.
class TurnAtFolder {
 public:
  explicit TurnAtFolder(const std::string& path)
      : descriptor_(open(fs::path(path).replace_filename(".").c_str(), O_RDONLY | O_CLOEXEC)) {
    WaitBrieflyUntil(
        [this] { return flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; });
  }
  ~TurnAtFolder() {
    if (descriptor_ < 0) return;
    flock(descriptor_, LOCK_UN);  // Closing would not do it if another thread has forked.
    close(descriptor_);
  }
  TurnAtFolder(const TurnAtFolder&) = delete;
  TurnAtFolder& operator=(const TurnAtFolder&) = delete;

 private:
  const int descriptor_;
};

struct Occupant {
  bool is_being_written = false;
  std::optional<uint64_t> run_id{};
};

Occupant InspectOccupant(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return {};
  Occupant occupant;
  // A file that was created a moment ago does not have its first chunk yet.
  WaitBrieflyUntil([&] {
    occupant.is_being_written = IsBeingWritten(path);
    std::array<char, 128> head{};
    const ssize_t size = std::max<ssize_t>(pread(descriptor, head.data(), head.size(), 0), 0);
    occupant.run_id = PeekRunId({head.data(), static_cast<size_t>(size)});
    return size > 0 || !occupant.is_being_written;
  });
  close(descriptor);
  return occupant;
}

}  // namespace

std::unique_ptr<OutputFile> OutputFile::CreateNew(const std::string& path) {
  const int descriptor = open(path.c_str(), kCreateFlags, kFileMode);
  if (descriptor < 0) CannotWrite(path);
  return std::unique_ptr<OutputFile>(new OutputFile(fs::absolute(path), descriptor));
}

std::unique_ptr<OutputFile> OutputFile::CreatePart(const Request& request) {
  return CreateNew(PartPath(request.path, request.run_id, request.recording_id));
}

std::unique_ptr<OutputFile> OutputFile::Create(const Request& request) {
  const std::string& path = request.path;
  const TurnAtFolder turn(path);
  int descriptor = open(path.c_str(), kCreateFlags, kFileMode);
  if (descriptor < 0 && errno != EEXIST) CannotWrite(path);
  std::error_code ignored;
  if (descriptor < 0 && !fs::is_regular_file(path, ignored)) {
    // A device or a pipe is written to, never replaced. With O_RDWR a pipe opens at once.
    descriptor = open(path.c_str(), O_RDWR | O_CLOEXEC);
    if (descriptor < 0) CannotWrite(path);
  }
  if (descriptor >= 0) {
    return std::unique_ptr<OutputFile>(new OutputFile(fs::absolute(path), descriptor));
  }

  const Occupant occupant = InspectOccupant(path);
  if (occupant.run_id == request.run_id) return CreatePart(request);
  if (request.force && !occupant.is_being_written) {
    if (unlink(path.c_str()) != 0) CannotWrite(path);
    for (const PartFile& part : FindParts(path)) {
      if (part.run_id != request.run_id) unlink(part.path.c_str());
    }
    return CreateNew(path);
  }
  const std::string obstacle =
      path + (occupant.is_being_written ? " is being written by another process"
                                        : " exists, and only -f replaces it");
  if (request.if_taken == IfTaken::kFail) {
    throw Failure(notice::kOutputFailed, obstacle + ". Name another file with -o.");
  }
  const std::string beside = fs::path(path).replace_extension(std::to_string(getpid()) + ".klt");
  Say(obstacle + ". Writing " + beside + " instead.");
  return CreateNew(beside);
}

OutputFile::OutputFile(std::string path, int descriptor) : path_(std::move(path)) {
  Adopt(descriptor);
}

void OutputFile::Adopt(int descriptor) {
  descriptor_.Adopt(descriptor);
  flock(descriptor_.number(), LOCK_EX | LOCK_NB);
  size_ = lseek(descriptor_.number(), 0, SEEK_END);
}

int OutputFile::Append(std::string_view bytes) {
  if (!descriptor_.IsOurs()) {
    const int descriptor = open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
    if (descriptor < 0) return errno;
    if (!descriptor_.IsSameFileAs(descriptor)) {
      close(descriptor);
      return ESTALE;
    }
    Adopt(descriptor);
  }
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t written = write(descriptor_.number(), rest.data(), rest.size());
    if (written < 0) {
      const int error = errno;
      // Half a chunk would stop plain protobuf parsers. Ours skips it if this fails too.
      [[maybe_unused]] const int ignored = ftruncate(descriptor_.number(), size_);
      return error;
    }
    rest.remove_prefix(written);
  }
  size_ += static_cast<off_t>(bytes.size());
  return 0;
}

}  // namespace klt::agent
