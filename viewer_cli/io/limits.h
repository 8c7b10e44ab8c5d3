// What the readers and importers refuse. Each is far above real use; docs/trace-format.md has them.
// proto/ states the two that the writer keeps too: kMaxChunkBodyBytes and kMaxTextBytes.
#pragma once

#include <cstddef>
#include <cstdint>

namespace klt::viewer {

// Fields at any depth of a chunk, where a packed column is one. Parsed, a field of two bytes can
// take 250. The writer's fullest chunk, with a stream for each of its 100,000 events, has 1.7
// million.
inline constexpr size_t kMaxEntriesPerChunk = 2'000'000;

// Some 36 years of uptime. A later time is nonsense, and could overflow sums.
inline constexpr uint64_t kLatestNs = uint64_t{1} << 60;

// NVTX ranges that are open at a launch, for the reports that count it in each. Programs have tens.
inline constexpr uint64_t kMaxMeanRangeDepth = 256;
inline constexpr uint64_t kRangePairsAlwaysListed = 2'000'000;

// Metrics that are sampled on a GPU. One pass holds some tens.
inline constexpr size_t kMaxSampledMetrics = 256;
// Exports and imports keep so many together, which with that many metrics is one small item.
inline constexpr size_t kSamplesPerRun = 1024;

// One event of a JSON file, or one value of an SQLite file.
inline constexpr size_t kMaxItemBytes = size_t{16} << 20;
inline constexpr size_t kMaxJsonDepth = 64;

// PyTorch's traces, and our own exports, unpack to about 14 times their size.
inline constexpr uint64_t kMaxUnpackingFactor = 300;
inline constexpr uint64_t kBytesAlwaysUnpacked = uint64_t{32} << 20;

}  // namespace klt::viewer
