// Files to chunks, one at a time and past any damage.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "viewer_cli/trace/chunk_skimming.h"

namespace kernelight {
class Chunk;
}

namespace klt::viewer {

namespace pb = ::kernelight;

// Reads each trace with the part files that its run left beside it, and calls `visit` for every
// whole chunk. Returns a warning for each piece of damage. Fails for a file with no whole chunk,
// and for a newer major version.
absl::StatusOr<std::vector<std::string>> ReadChunks(
    const std::vector<std::string>& paths, const std::function<void(const pb::Chunk&)>& visit);

// Where a chunk was found.
struct ChunkPlace {
  std::shared_ptr<const std::string> path{};
  uint64_t offset = 0;
  uint32_t size = 0;
  uint32_t checksum = 0;
};

// The same, but kernels, calls and ranges are only counted, and the chunks lack them.
using SkimmedVisitor = std::function<void(const pb::Chunk&, const SkimmedRows&, const ChunkPlace&)>;
absl::StatusOr<std::vector<std::string>> SkimChunks(const std::vector<std::string>& paths,
                                                    const SkimmedVisitor& visit,
                                                    bool may_have_parts = true);

// Nothing if it does not parse, or the file has changed. Thread-safe.
std::optional<SkimmedRows> ReadChunkAgain(const ChunkPlace& place, Skimmed what, pb::Chunk& chunk);

// When the file's first whole chunk was written, in Unix time; 0 if it has none.
int64_t FirstWrittenNs(const std::string& path);

}  // namespace klt::viewer
