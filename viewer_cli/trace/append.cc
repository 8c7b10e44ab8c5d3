#include "viewer_cli/trace/append.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <protozero/pbf_writer.hpp>
#include <thread>

#include "common/run/trace_paths.h"
#include "proto/chunk_frame.h"
#include "proto/fields.h"

namespace klt::viewer {
namespace {

using protozero::pbf_writer;

// Another append takes a moment. An agent keeps the lock for as long as it records.
constexpr std::chrono::seconds kLongestWait{3};

void Encode(const Comment& comment, pbf_writer& chunk) {
  pbf_writer message(chunk, field::chunk::kComment);
  message.add_bytes(field::comment::kText, comment.text);
  message.add_bytes(field::comment::kAuthor, comment.author);
  message.add_int64(field::comment::kUnixNs, comment.unix_ns);
  message.add_bytes(field::comment::kKernel, comment.kernel);
  message.add_bytes(field::comment::kSection, comment.section);
}

void Encode(const SourceFile& file, pbf_writer& chunk) {
  pbf_writer message(chunk, field::chunk::kSourceFile);
  message.add_bytes(field::source_file::kPath, file.path);
  message.add_bytes(field::source_file::kContent, file.content);
  message.add_int64(field::source_file::kModifiedUnixS, file.modified_unix_s);
}

// One for each, so that no number of them passes a chunk's limit.
template <typename Item>
std::string ChunksOf(const std::vector<Item>& items) {
  std::string chunks;
  for (const Item& item : items) {
    std::string body;
    pbf_writer chunk(body);
    chunk.add_uint32(field::chunk::kMajorVersion, kMajorVersion);
    chunk.add_uint32(field::chunk::kMinorVersion, kMinorVersion);
    chunk.add_uint64(field::chunk::kSequence, RandomId());
    Encode(item, chunk);
    chunks += FrameChunk(body);
  }
  return chunks;
}

// A file system without locks counts as unlocked.
bool TakeTurn(int descriptor) {
  const auto deadline = std::chrono::steady_clock::now() + kLongestWait;
  while (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

// Returns an errno value, or 0.
int WriteAll(int descriptor, std::string_view bytes) {
  // A limit on the file's size would otherwise end the process in the middle of a chunk.
  const auto previous = std::signal(SIGXFSZ, SIG_IGN);
  int error = 0;
  while (!bytes.empty() && error == 0) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno != EINTR) {
      error = errno;
    }
  }
  std::signal(SIGXFSZ, previous);
  return error == 0 && fdatasync(descriptor) != 0 ? errno : error;
}

absl::Status AppendWhileLocked(const std::string& path, int descriptor, std::string_view chunks) {
  if (!TakeTurn(descriptor)) {
    return absl::UnavailableError(path + " is still being written. Try again when it is done.");
  }
  const off_t size = lseek(descriptor, 0, SEEK_END);
  const int error = WriteAll(descriptor, chunks);
  if (error == 0) return absl::OkStatus();
  const bool is_restored = ftruncate(descriptor, size) == 0;
  return absl::DataLossError("cannot add to " + path + ": " + std::strerror(error) +
                             (is_restored ? ". It is unchanged" : ". What it held is intact") +
                             "; make room, and try again.");
}

absl::Status AppendChunks(const std::string& path, const std::string& chunks) {
  if (chunks.empty()) return absl::OkStatus();
  // Root could write to it, but whoever made it read-only wants it kept as it is.
  if (struct stat facts{}; stat(path.c_str(), &facts) == 0 && (facts.st_mode & 0222) == 0) {
    return absl::PermissionDeniedError(path + " is read-only. Make it writable, or use a copy.");
  }
  const int descriptor = open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) {
    const int error = errno;
    return absl::PermissionDeniedError(
        "cannot add to " + path + ": " + std::strerror(error) +
        (error == ENOENT ? ". Name one of its part files." : ". Make it writable, or use a copy."));
  }
  absl::Status status = AppendWhileLocked(path, descriptor, chunks);
  close(descriptor);
  return status;
}

}  // namespace

absl::Status AppendToTrace(const std::string& path, const std::vector<Comment>& comments) {
  return AppendChunks(path, ChunksOf(comments));
}

absl::Status AppendToTrace(const std::string& path, const std::vector<SourceFile>& files) {
  return AppendChunks(path, ChunksOf(files));
}

}  // namespace klt::viewer
