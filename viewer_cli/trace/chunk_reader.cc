#include "viewer_cli/trace/chunk_reader.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_cat.h>
#include <zlib.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <protozero/pbf_reader.hpp>

#include "common/run/trace_paths.h"
#include "proto/chunk_frame.h"
#include "proto/trace.pb.h"
#include "viewer_cli/io/file_kind.h"
#include "viewer_cli/io/limits.h"

namespace klt::viewer {
namespace {

namespace fs = std::filesystem;

constexpr size_t kSearchBytes = size_t{16} << 10;

class ChunkScanner {
 public:
  explicit ChunkScanner(const std::string& path) : file_(path, std::ios::binary) {
    if (file_) size_ = static_cast<uint64_t>(file_.seekg(0, std::ios::end).tellg());
  }

  bool is_open() const { return file_.is_open(); }
  uint64_t size() const { return size_; }
  uint64_t damaged_places() const { return damaged_places_; }
  uint64_t damaged_bytes() const { return damaged_bytes_; }
  uint64_t end_of_last_chunk() const { return end_of_last_chunk_; }
  uint64_t trailing_bytes() const { return size_ - end_of_last_chunk_; }

  // The next encoded Chunk whose checksum holds. Valid until the next call.
  std::optional<std::string_view> Next() {
    for (uint64_t marker = FindMarker(end_of_last_chunk_); marker < size_;
         marker = FindMarker(marker + 1)) {
      const std::optional<ChunkHeader> header = ParseChunkHeader(Read(marker, kChunkHeaderBytes));
      if (!header || marker + kChunkHeaderBytes + header->body_size > size_) continue;
      if (IsTooCostlyToCheck(marker, header->body_size)) continue;
      const std::string_view chunk = Read(marker, kChunkHeaderBytes + header->body_size);
      const std::string_view body = chunk.substr(std::min(kChunkHeaderBytes, chunk.size()));
      // zlib's is twice as fast as the agent's own.
      if (crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size()) !=
          header->checksum) {
        bytes_checked_in_vain_ += body.size();
        continue;
      }
      if (const uint64_t expected = end_of_last_chunk_ + ChunkPrefixBytes(body.size());
          marker > expected) {
        ++damaged_places_;
        damaged_bytes_ += marker - expected;
      }
      end_of_last_chunk_ = marker + kChunkHeaderBytes + body.size();
      return chunk;
    }
    return std::nullopt;
  }

  std::string_view Read(uint64_t offset, size_t count) {
    if (buffer_.size() < count) buffer_.resize(count);
    file_.clear();
    file_.seekg(static_cast<std::streamoff>(offset));
    file_.read(buffer_.data(), static_cast<std::streamsize>(count));
    return {buffer_.data(), static_cast<size_t>(file_.gcount())};
  }

 private:
  // False headers that each claim the rest of the file would make the search quadratic. After too
  // many, a body with a marker inside is taken for one of them.
  bool IsTooCostlyToCheck(uint64_t marker, uint32_t body_size) {
    return bytes_checked_in_vain_ > 4 * size_ &&
           FindMarker(marker + 1) < marker + kChunkHeaderBytes + body_size;
  }

  uint64_t FindMarker(uint64_t from) {
    // Mostly it is the next thing.
    for (size_t bytes = 64; from < size_; bytes = std::min(2 * bytes, kSearchBytes)) {
      const size_t found = Read(from, bytes).find(kChunkMarker);
      if (found != std::string_view::npos) return from + found;
      from += bytes - kChunkMarker.size();
    }
    return size_;
  }

  std::ifstream file_;
  std::string buffer_;
  uint64_t size_ = 0;
  uint64_t end_of_last_chunk_ = 0;
  uint64_t damaged_places_ = 0;
  uint64_t damaged_bytes_ = 0;
  uint64_t bytes_checked_in_vain_ = 0;
};

// Stops counting at the limit. trace.proto has no message that holds its own kind.
void CountEntries(protozero::pbf_reader message, const google::protobuf::Descriptor& type,
                  size_t& entries) {
  for (; entries <= kMaxEntriesPerChunk && message.next(); ++entries) {
    const auto* field = type.FindFieldByNumber(static_cast<int>(message.tag()));
    if (field != nullptr && field->message_type() != nullptr &&
        message.wire_type() == protozero::pbf_wire_type::length_delimited) {
      CountEntries(message.get_message(), *field->message_type(), entries);
    } else {
      message.skip();
    }
  }
}

// Nothing if it does not parse.
std::optional<bool> HasTooManyEntries(std::string_view chunk) {
  if (chunk.size() <= 2 * kMaxEntriesPerChunk) return false;  // Each takes two bytes or more.
  size_t entries = 0;
  try {
    CountEntries({chunk.data(), chunk.size()}, *pb::Chunk::descriptor(), entries);
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
  return entries > kMaxEntriesPerChunk;
}

// Every version starts its body with this field, whatever else it changes.
uint32_t MajorVersionOf(std::string_view chunk) {
  const std::string_view body = chunk.substr(kChunkHeaderBytes);
  pb::Chunk start;
  start.ParseFromArray(body.data(), static_cast<int>(std::min<size_t>(body.size(), 2)));
  return start.major_version();
}

std::optional<SkimmedRows> Parse(std::string_view bytes, Skimmed what, pb::Chunk& chunk) {
  std::optional<SkimmedRows> skimmed = SkimmedRows{};
  std::string rest;
  if (what != Skimmed::kNothing) {
    skimmed = SkimChunk(bytes, what, rest);
    bytes = rest;
  }
  return chunk.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) ? skimmed
                                                                            : std::nullopt;
}

uint32_t ChecksumOf(std::string_view chunk) {
  return ParseChunkHeader(chunk.substr(0, kChunkHeaderBytes)).value_or(ChunkHeader{}).checksum;
}

class FileReader {
 public:
  FileReader(Skimmed skimmed, const SkimmedVisitor& visit) : skimmed_(skimmed), visit_(visit) {}

  absl::Status ReadWithParts(const std::string& path, const std::vector<PartFile>& parts) {
    std::error_code ignored;
    const bool has_own_file = parts.empty() || fs::exists(path, ignored);
    runs_.clear();
    if (has_own_file) {
      if (absl::Status status = Read(path); !status.ok()) return status;
    }
    for (const PartFile& part : parts) {
      if (has_own_file && !runs_.contains(part.run_id)) {
        warnings_.push_back(part.path + " is left from another run; name it to read it");
      } else if (absl::Status status = Read(part.path); !status.ok()) {
        if (!absl::IsDataLoss(status) || (runs_.empty() && &part == &parts.back())) return status;
        warnings_.emplace_back(status.message());
      }
    }
    return absl::OkStatus();
  }

  std::vector<std::string>& warnings() { return warnings_; }

 private:
  absl::Status Read(const std::string& path) {
    std::error_code ignored;
    if (fs::exists(path, ignored) && !fs::is_regular_file(path, ignored)) {
      return absl::FailedPreconditionError(path + " is not a regular file. Name a .klt file.");
    }
    ChunkScanner scanner(path);
    if (!scanner.is_open()) {
      return absl::NotFoundError(
          absl::StrCat("cannot read ", path, ": ", std::strerror(errno), ". Check the name."));
    }
    const auto shared_path = std::make_shared<const std::string>(path);
    uint64_t chunks = 0;
    uint64_t unparsed = 0;
    uint64_t crowded = 0;
    while (const std::optional<std::string_view> bytes = scanner.Next()) {
      if (const uint32_t major = MajorVersionOf(*bytes); major > kMajorVersion) {
        return absl::UnimplementedError(absl::StrCat(path, " has trace format version ", major,
                                                     ", and this Kernelight reads ", kMajorVersion,
                                                     ". Read it with a newer Kernelight."));
      }
      const std::optional<bool> is_crowded = HasTooManyEntries(*bytes);
      const std::optional<SkimmedRows> skimmed =
          is_crowded == false ? Parse(*bytes, skimmed_, chunk_) : std::nullopt;
      if (!skimmed) {
        ++(is_crowded == true ? crowded : unparsed);
        continue;
      }
      ++chunks;
      runs_.insert(chunk_.run_id());
      visit_(chunk_, *skimmed,
             {shared_path, scanner.end_of_last_chunk() - bytes->size(),
              static_cast<uint32_t>(bytes->size()), ChecksumOf(*bytes)});
    }
    if (crowded > 0) {
      warnings_.push_back(absl::StrCat(path, " has ", crowded, " chunk(s) of over ",
                                       kMaxEntriesPerChunk,
                                       " entries, which were skipped. Write smaller chunks"));
      if (chunks == 0) return absl::DataLossError(warnings_.back() + ".");
    }
    if (chunks == 0) return absl::DataLossError(WhyNotATrace(path));
    if (unparsed > 0) {
      warnings_.push_back(
          absl::StrCat(path, " has ", unparsed, " chunk(s) that do not parse, and were skipped"));
    }
    if (scanner.damaged_places() > 0) {
      warnings_.push_back(absl::StrCat(path, " is damaged: ", scanner.damaged_bytes(),
                                       " bytes were skipped, in ", scanner.damaged_places(),
                                       " place(s)"));
    }
    if (scanner.trailing_bytes() > 0) {
      warnings_.push_back(absl::StrCat(path, " is cut: its last ", scanner.trailing_bytes(),
                                       " bytes are no whole chunk"));
    }
    return absl::OkStatus();
  }

  const Skimmed skimmed_;
  const SkimmedVisitor& visit_;
  pb::Chunk chunk_;  // Reused, so that its columns keep their memory.
  absl::flat_hash_set<uint64_t> runs_;
  std::vector<std::string> warnings_;
};

absl::StatusOr<std::vector<std::string>> ReadAll(const std::vector<std::string>& paths,
                                                 Skimmed skimmed, const SkimmedVisitor& visit,
                                                 bool may_have_parts = true) {
  FileReader reader(skimmed, visit);
  for (const std::string& path : paths) {
    const std::vector<PartFile> parts = may_have_parts ? FindParts(path) : std::vector<PartFile>();
    if (absl::Status status = reader.ReadWithParts(path, parts); !status.ok()) return status;
  }
  return std::move(reader.warnings());
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ReadChunks(
    const std::vector<std::string>& paths, const std::function<void(const pb::Chunk&)>& visit) {
  return ReadAll(
      paths, Skimmed::kNothing,
      [&](const pb::Chunk& chunk, const SkimmedRows&, const ChunkPlace&) { visit(chunk); });
}

absl::StatusOr<std::vector<std::string>> SkimChunks(const std::vector<std::string>& paths,
                                                    const SkimmedVisitor& visit,
                                                    bool may_have_parts) {
  return ReadAll(paths, Skimmed::kKernelsToo, visit, may_have_parts);
}

std::optional<SkimmedRows> ReadChunkAgain(const ChunkPlace& place, Skimmed what, pb::Chunk& chunk) {
  ChunkScanner scanner(*place.path);
  const std::string_view bytes = scanner.Read(place.offset, place.size);
  if (bytes.size() != place.size || ChecksumOf(bytes) != place.checksum) return std::nullopt;
  return Parse(bytes, what, chunk);
}

int64_t FirstWrittenNs(const std::string& path) {
  ChunkScanner scanner(path);
  const std::optional<std::string_view> bytes = scanner.Next();
  pb::Chunk chunk;
  if (!bytes || !chunk.ParseFromArray(bytes->data(), static_cast<int>(bytes->size()))) return 0;
  return chunk.clock().unix_ns();
}

}  // namespace klt::viewer
