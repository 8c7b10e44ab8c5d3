#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>

namespace klt {

// Chunks after which a description or a definition that is in use is written once more.
inline constexpr uint64_t kRepeatEveryChunks = 256;

// Gives ids to one kind of definition and says when a chunk must carry one. Memory is bounded: a
// full table starts over, and content that comes again gets a new id.
class DefinitionTable {
 public:
  struct Use {
    uint64_t id;
    bool must_write;
  };

  // Notes that the chunk numbered `sequence` uses `content`.
  Use Intern(std::string_view content, uint64_t sequence);

 private:
  struct Entry {
    uint64_t id = 0;
    uint64_t written_in = 0;
    bool written_twice = false;
  };
  struct Hash {
    using is_transparent = void;
    size_t operator()(std::string_view text) const { return std::hash<std::string_view>()(text); }
  };

  std::unordered_map<std::string, Entry, Hash, std::equal_to<>> entries_;
  size_t bytes_ = 0;
  uint64_t last_id_ = 0;
};

}  // namespace klt
