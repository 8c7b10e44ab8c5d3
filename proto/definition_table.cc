#include "proto/definition_table.h"

namespace klt {
namespace {

constexpr size_t kMaxTableBytes = size_t{16} << 20;
constexpr size_t kBytesPerEntry = 112;  // The node, its bucket and the allocator's share.

}  // namespace

DefinitionTable::Use DefinitionTable::Intern(std::string_view content, uint64_t sequence) {
  if (const auto found = entries_.find(content); found != entries_.end()) {
    Entry& entry = found->second;
    const uint64_t age = sequence - entry.written_in;
    // The early second copy means that losing the first one orphans no other chunk.
    const bool must_write = age >= (entry.written_twice ? kRepeatEveryChunks : 1);
    if (must_write) entry = {.id = entry.id, .written_in = sequence, .written_twice = true};
    return {entry.id, must_write};
  }
  if (bytes_ > kMaxTableBytes) {
    entries_.clear();
    bytes_ = 0;
  }
  bytes_ += content.size() + kBytesPerEntry;
  entries_.emplace(content, Entry{.id = ++last_id_, .written_in = sequence});
  return {last_id_, true};
}

}  // namespace klt
