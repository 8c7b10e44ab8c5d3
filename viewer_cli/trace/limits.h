// What the readers and importers refuse. Each is far above real use; docs/trace-format.md has them.
// proto/ states the two that the writer keeps too: kMaxChunkBodyBytes and kMaxTextBytes.
#pragma once

#include <cstddef>
#include <cstdint>

namespace klt::viewer {

// Messages and texts in a chunk. Each costs up to a hundred times its two bytes once it is parsed.
inline constexpr size_t kMaxEntriesPerChunk = 1'000'000;

// Ranges that are open at once on one thread.
inline constexpr size_t kMaxRangeDepth = 10'000;

// One event of a JSON file, or one value of an SQLite file.
inline constexpr size_t kMaxItemBytes = size_t{16} << 20;
inline constexpr size_t kMaxJsonDepth = 64;

// Traces unpack to about 20 times their size, and those with the longest kernel names to 150.
inline constexpr uint64_t kMaxUnpackingFactor = 300;
inline constexpr uint64_t kBytesAlwaysUnpacked = uint64_t{32} << 20;

}  // namespace klt::viewer
