// Kernels, calls and ranges are nearly all of a trace. A reader that needs only their number is
// spared decoding them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace klt::viewer {

struct SkimmedRows {
  struct Count {
    uint64_t all = 0;
    uint64_t untimed = 0;
  };
  Count kernels{};
  Count calls{};
  Count ranges{};
};

enum class Skimmed : uint8_t { kNothing, kCallsAndRanges, kKernelsToo };

// Copies an encoded Chunk to `rest`, less those columns. Gives nothing if it is malformed.
std::optional<SkimmedRows> SkimChunk(std::string_view chunk, Skimmed what, std::string& rest);

}  // namespace klt::viewer
