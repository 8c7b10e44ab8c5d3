// The bytes around a chunk's body: what lets a reader find, size and check it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace klt {

inline constexpr uint32_t kMajorVersion = 1;
inline constexpr uint32_t kMinorVersion = 4;

// Chunk.magic with its tag.
inline constexpr std::string_view kChunkMarker = "\x09\x89KLT\r\n\x1A\n";
// The marker, body_size and checksum.
inline constexpr size_t kChunkHeaderBytes = 19;
inline constexpr size_t kMaxChunkBodyBytes = size_t{64} << 20;

struct ChunkHeader {
  uint32_t body_size = 0;
  uint32_t checksum = 0;
};

uint32_t Crc32(std::string_view bytes);

// Returns `body` as one element of Trace.chunk, ready to be appended to a file.
std::string FrameChunk(std::string_view body);

// Size of the tag and length that stand before the marker of a chunk with this body.
size_t ChunkPrefixBytes(size_t body_size);

// Reads the header at the start of `bytes`, if there is one.
std::optional<ChunkHeader> ParseChunkHeader(std::string_view bytes);

// The run_id of the trace whose first bytes are `head`, if it is a trace. 128 bytes are enough.
std::optional<uint64_t> PeekRunId(std::string_view head);

}  // namespace klt
