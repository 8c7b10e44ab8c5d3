#include "common/run/trace_activity.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>
#include <protozero/pbf_reader.hpp>

#include "common/run/clock.h"
#include "common/run/process_state.h"
#include "proto/chunk_frame.h"
#include "proto/fields.h"

namespace klt {
namespace {

// Holds a chunk's fields up to its process's clock domain.
constexpr size_t kHeadBytes = 1024;
// An agent writes its first chunk as soon as it has made the file.
constexpr time_t kLongestEmptySeconds = 60;

struct Writer {
  bool has_finished = false;
  pid_t pid = 0;
  uint64_t clock_domain = 0;
};

// The head may end inside the process, which has the command line, so its length goes unused.
void ReadProcess(protozero::data_view after_tag, Writer& writer) {
  const char* start = after_tag.data();
  const char* end = start + after_tag.size();
  protozero::skip_varint(&start, end);
  protozero::pbf_reader process(start, end - start);
  if (process.next(field::process::kPid, protozero::pbf_wire_type::varint)) {
    writer.pid = static_cast<pid_t>(process.get_uint32());
  }
  if (process.next(field::process::kClockDomain, protozero::pbf_wire_type::fixed64)) {
    writer.clock_domain = process.get_fixed64();
  }
}

void ReadHead(std::string_view body, Writer& writer) {
  try {
    for (protozero::pbf_reader chunk(body.data(), body.size()); chunk.next(); chunk.skip()) {
      if (chunk.tag() == field::chunk::kLast) writer.has_finished = true;
      if (chunk.tag() == field::chunk::kProcess) ReadProcess(chunk.data(), writer);
      if (chunk.tag() >= field::chunk::kProcess) return;
    }
  } catch (const protozero::exception&) {  // NOLINT(bugprone-empty-catch): it tells no more.
  }
}

bool IsUnfinishedByContent(int descriptor) {
  struct stat status {};
  if (fstat(descriptor, &status) != 0) return true;
  if (status.st_size == 0) return std::time(nullptr) - status.st_mtime < kLongestEmptySeconds;
  Writer writer;
  std::string head;
  off_t offset = 0;
  while (!writer.has_finished && offset < status.st_size) {
    head.resize(kHeadBytes);
    head.resize(std::max<ssize_t>(pread(descriptor, head.data(), head.size(), offset), 0));
    const size_t marker = std::min(head.find(kChunkMarker), head.size());
    const std::optional<ChunkHeader> header = ParseChunkHeader(head.substr(marker));
    if (!header) break;
    offset += static_cast<off_t>(marker + kChunkHeaderBytes + header->body_size);
    ReadHead(std::string_view(head).substr(marker + kChunkHeaderBytes), writer);
  }
  if (offset == 0) return false;  // It is no trace.
  if (writer.has_finished && offset <= status.st_size) return false;
  return writer.clock_domain != ClockDomain() || StateOfProcess(writer.pid);
}

}  // namespace

bool MayStillBeWritten(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return errno != ENOENT && errno != EACCES;
  const bool may_be = flock(descriptor, LOCK_SH | LOCK_NB) != 0 &&
                      (errno == EWOULDBLOCK || IsUnfinishedByContent(descriptor));
  close(descriptor);
  return may_be;
}

}  // namespace klt
