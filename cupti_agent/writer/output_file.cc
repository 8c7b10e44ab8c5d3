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

#include "common/base/failure.h"
#include "common/run/name_claim.h"
#include "common/run/trace_activity.h"
#include "common/run/trace_paths.h"
#include "cupti_agent/writer/host.h"
#include "proto/chunk_frame.h"

namespace klt::agent {
namespace {

namespace fs = std::filesystem;

constexpr int kCreateFlags = O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC;
constexpr mode_t kFileMode = 0666;
constexpr off_t kReserveBytes = 16 << 10;
constexpr size_t kSmallestPieceBytes = 16 << 10;
constexpr int64_t kLongestPieceNs = 1'000'000'000;

[[noreturn]] void CannotWrite(const std::string& path) {
  const int error = errno;
  throw Failure(notice::kOutputFailed, CannotWriteMessage(TraceOfPart(path), error));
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
// created.
NameClaim TakeTurn(const std::string& pattern) {
  const SignalsOfWritesHeld held;
  NameClaim claim = ClaimOutput(pattern);
  WaitBrieflyUntil([&] {
    if (claim.is_refused()) claim = NameClaim(claim.trace());
    return !claim.is_refused();
  });
  claim.Override();
  return claim;
}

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
    occupant.is_being_written = MayStillBeWritten(path);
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
  return CreateNew(PartPath(request.output, request.run_id, request.recording_id));
}

std::unique_ptr<OutputFile> OutputFile::Create(const Request& request) {
  const NameClaim turn = TakeTurn(request.output);
  const std::string& path = turn.trace();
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
  if (occupant.run_id == request.run_id) {
    return CreateNew(PartPath(path, request.run_id, request.recording_id));
  }
  if (request.force && !occupant.is_being_written) {
    if (unlink(path.c_str()) != 0) CannotWrite(path);
    for (const PartFile& part : FindParts(path)) {
      if (part.run_id != request.run_id && !MayStillBeWritten(part.path)) unlink(part.path.c_str());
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

OutputFile::OutputFile(std::string path, int descriptor)
    : path_(std::move(path)), piece_bytes_(kSmallestPieceBytes) {
  Adopt(descriptor);
}

void OutputFile::Adopt(int descriptor) {
  descriptor_.Adopt(descriptor);
  flock(descriptor_.number(), LOCK_EX | LOCK_NB);
}

// The program may close every descriptor at any time.
int OutputFile::KeepOpen() {
  if (descriptor_.IsOurs()) return 0;
  const int descriptor = open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  if (descriptor < 0) return errno;
  if (!descriptor_.IsSameFileAs(descriptor)) {
    close(descriptor);
    return ESTALE;
  }
  Adopt(descriptor);
  return 0;
}

int OutputFile::Append(std::string_view chunk, Place place,
                       const std::atomic<bool>& is_interrupted) {
  if (const int error = KeepOpen()) return error;
  const off_t start = End();
  int error = WriteInPieces(chunk, is_interrupted);
  if (KeepOpen() != 0) return error;
  if (error == 0) error = place == Place::kInner ? Reserve() : Settle();
  if (error == 0) return 0;
  // Half a chunk would stop plain protobuf parsers. Ours skips it if this fails too.
  [[maybe_unused]] const int ignored = ftruncate(descriptor_.number(), start);
  Reserve();
  return error;
}

off_t OutputFile::End() const { return lseek(descriptor_.number(), 0, SEEK_END); }

// A write cannot be called off, so each is sized to take about a second more than the disk's least.
int OutputFile::WriteInPieces(std::string_view bytes, const std::atomic<bool>& is_interrupted) {
  while (!bytes.empty()) {
    if (is_interrupted) return ECANCELED;
    if (const int error = KeepOpen()) return error;
    const std::string_view piece = bytes.substr(0, piece_bytes_);
    const int64_t start_ns = NowNs();
    const ssize_t written = write(descriptor_.number(), piece.data(), piece.size());
    if (written < 0) return errno;
    bytes.remove_prefix(written);
    const int64_t took_ns = NowNs() - start_ns;
    quickest_write_ns_ = std::min(quickest_write_ns_, took_ns);
    if (took_ns - quickest_write_ns_ > kLongestPieceNs) {
      piece_bytes_ = std::max(piece.size() / 2, kSmallestPieceBytes);
    } else if (took_ns - quickest_write_ns_ < kLongestPieceNs / 4) {
      piece_bytes_ = std::max(piece_bytes_, 2 * piece.size());
    }
  }
  return 0;
}

// Many file systems cannot reserve, which is no reason to stop writing.
int OutputFile::Reserve() {
  const bool has_failed =
      fallocate(descriptor_.number(), FALLOC_FL_KEEP_SIZE, End(), kReserveBytes) != 0;
  return has_failed && (errno == ENOSPC || errno == EDQUOT) ? errno : 0;
}

// Gives the reserve back. NFS tells of a full disk only when a descriptor is closed.
int OutputFile::Settle() {
  const int copy = fcntl(descriptor_.number(), F_DUPFD_CLOEXEC, descriptor_.number());
  if (copy >= 0 && close(copy) != 0) return errno;
  [[maybe_unused]] const int ignored = ftruncate(descriptor_.number(), End());
  return 0;
}

}  // namespace klt::agent
