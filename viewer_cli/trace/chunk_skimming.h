// Kernels and calls are nearly all of a trace. A reader that needs only their number is spared
// decoding them.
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
};

// Copies an encoded Chunk to `rest`, less those columns. Gives nothing if it is malformed.
std::optional<SkimmedRows> SkimChunk(std::string_view chunk, std::string& rest);

}  // namespace klt::viewer
