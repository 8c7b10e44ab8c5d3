#include "proto/chunk_frame.h"

#include <array>
#include <bit>
#include <cstring>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "proto/fields.h"

namespace klt {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr char kTraceChunkTag = 0x0A;
constexpr char kBodySizeTag = 0x15;
constexpr char kChecksumTag = 0x1D;

// Slicing by 8. zlib has this too, but the agent may bring no library into its host.
constexpr auto kCrcTables = [] {
  std::array<std::array<uint32_t, 256>, 8> tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t crc = byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) != 0 ? 0xEDB88320 : 0);
    tables[0][byte] = crc;
  }
  for (size_t slice = 1; slice < tables.size(); ++slice) {
    for (size_t byte = 0; byte < 256; ++byte) {
      const uint32_t previous = tables[slice - 1][byte];
      tables[slice][byte] = (previous >> 8) ^ tables[0][previous & 0xFF];
    }
  }
  return tables;
}();

template <typename Integer>
Integer Load(const char* bytes) {
  Integer value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

}  // namespace

uint32_t Crc32(std::string_view bytes) {
  uint32_t crc = 0xFFFFFFFF;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    const uint64_t word = Load<uint64_t>(bytes.data()) ^ crc;
    crc = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i) crc ^= kCrcTables[7 - i][(word >> (8 * i)) & 0xFF];
  }
  for (const char byte : bytes) {
    crc = (crc >> 8) ^ kCrcTables[0][(crc ^ static_cast<uint8_t>(byte)) & 0xFF];
  }
  return ~crc;
}

std::string FrameChunk(std::string_view body) {
  std::string frame;
  frame.reserve(ChunkPrefixBytes(body.size()) + kChunkHeaderBytes + body.size());
  frame += kTraceChunkTag;
  protozero::add_varint_to_buffer(&frame, kChunkHeaderBytes + body.size());
  frame += kChunkMarker;
  protozero::pbf_writer header(frame);
  header.add_fixed32(field::chunk::kBodySize, static_cast<uint32_t>(body.size()));
  header.add_fixed32(field::chunk::kChecksum, Crc32(body));
  frame += body;
  return frame;
}

size_t ChunkPrefixBytes(size_t body_size) {
  return 1 + protozero::length_of_varint(kChunkHeaderBytes + body_size);
}

std::optional<ChunkHeader> ParseChunkHeader(std::string_view bytes) {
  if (bytes.size() < kChunkHeaderBytes || !bytes.starts_with(kChunkMarker)) return std::nullopt;
  bytes.remove_prefix(kChunkMarker.size());
  if (bytes[0] != kBodySizeTag || bytes[5] != kChecksumTag) return std::nullopt;
  const ChunkHeader header{.body_size = Load<uint32_t>(&bytes[1]),
                           .checksum = Load<uint32_t>(&bytes[6])};
  if (header.body_size > kMaxChunkBodyBytes) return std::nullopt;
  return header;
}

std::optional<uint64_t> PeekRunId(std::string_view head) {
  const size_t marker = head.find(kChunkMarker);
  if (marker == std::string_view::npos) return std::nullopt;
  try {
    protozero::pbf_reader chunk(head.data() + marker, head.size() - marker);
    if (chunk.next(field::chunk::kRunId, protozero::pbf_wire_type::fixed64)) {
      return chunk.get_fixed64();
    }
  } catch (const protozero::exception&) {
    return std::nullopt;  // Only the head of the chunk is here, so it may run off the end.
  }
  return std::nullopt;
}

}  // namespace klt
