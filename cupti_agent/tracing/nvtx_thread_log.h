#pragma once

#include <atomic>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "cupti_agent/tracing/byte_queue.h"
#include "cupti_agent/tracing/nvtx_names.h"
#include "proto/chunk_builder.h"

namespace klt::agent {

struct OpenRange {
  int64_t start_ns = 0;
  uint32_t thread = 0;
  uint32_t domain = 0;  // A handle of NvtxNames.
  RangeStyle style = RangeStyle::kPushPop;
  uint8_t watchers = 0;  // Of NvtxRecorder.
  std::string name{};
  std::string arguments{};  // Packed.

  // An empty name leaves the one that it has.
  void Amend(std::string_view new_name, std::string_view more_arguments);
};

// One thread's NVTX calls on their way to the writer. The thread only appends them, with their
// names copied, since the program may reuse its buffer at once. The reader pairs pushes and pops.
class NvtxThreadLog {
 public:
  // While `has_writer` is false, the thread reads its own log, so that it does not grow.
  NvtxThreadLog(uint32_t thread, const NvtxNames& names, const std::atomic<bool>& has_writer)
      : thread_(thread), names_(names), has_writer_(has_writer) {}

  uint32_t thread() const { return thread_; }

  // These are for the log's own thread. Push returns the range's depth in its domain, from 0.
  int Push(uint32_t domain, std::string_view name, int64_t now_ns, uint8_t watchers);
  struct Popped {
    int depth = -1;  // It stays so if no range was open.
    uint8_t watchers = 0;
  };
  // A range that began after `latest_start_ns` is not recorded.
  Popped Pop(uint32_t domain, int64_t now_ns, int64_t latest_start_ns);
  // As OpenRange::Amend, for the innermost range of the domain.
  void Amend(uint32_t domain, std::string_view name, std::string_view arguments);
  // The log hands names on and forgets them. These keep those of open ranges for its own thread.
  void KeepName(uint32_t domain, int depth, std::string_view name);
  std::vector<ScopeRange> KeptRanges();
  void AddEnded(const OpenRange& range, int64_t end_ns);
  // Records the ranges that are open now as the node's scope. Returns false if there are none.
  bool AddGraphNode(uint64_t node);
  void CountDropped() { ++dropped_; }
  void CountUnmatchedEnd() { ++unmatched_ends_; }
  void CountUnreadPayloads(uint64_t count) { unread_payloads_ += count; }
  void MarkThreadEnded();

  // These are for any thread. Write also appends open ranges, outermost first, until `open` has
  // `open_limit`. Skip returns how many ranges it passed over, and does nothing while another
  // thread reads.
  void Write(ChunkBuilder& builder, std::vector<OpenRange>& open, size_t open_limit);
  uint64_t Skip();
  bool has_ended_with_nothing_open() const { return has_ended_with_nothing_open_; }

 private:
  enum class Kind : uint8_t { kPush, kPop, kPopUnrecorded, kAmend, kEnded, kGraphNode };

  // Followed by `size` bytes: for kPush the name, for kAmend a name and arguments, and for kEnded
  // an EndedRange, a name and arguments.
  struct Header {
    int64_t value;  // A time, the node, or for kAmend the size of the name.
    uint32_t domain;
    uint32_t size : 24;
    Kind kind : 8;
  };
  struct EndedRange {
    int64_t start_ns;
    uint32_t thread;
    uint32_t name_bytes;
    RangeStyle style;
  };

  struct Pushed {
    int64_t start_ns;
    uint8_t watchers;
    bool is_logged;
  };
  struct KeptName {
    int64_t start_ns = 0;
    std::string name{};
  };
  template <typename Range>
  struct Stack {
    uint32_t domain = 0;
    size_t depth = 0;
    // Never shrinks, so that names keep their memory. Ranges beyond its cap only count in `depth`.
    std::vector<Range> slots{};
  };

  static constexpr size_t kMaxDepth = 100'000;

  template <typename Range>
  static Stack<Range>& StackOf(std::vector<Stack<Range>>& stacks, uint32_t domain);
  // Returns false, and counts the loss, if the writer is too far behind.
  bool Append(Kind kind, int64_t value, uint32_t domain, std::string_view payload);
  char* ReserveSlowly(size_t size, Kind kind);

  // The caller holds reader_mutex_. Without a builder, these only follow the open ranges.
  // Read returns how many ranges ended.
  uint64_t Read(ChunkBuilder* builder);
  void Apply(const Header& header, std::string_view payload, ChunkBuilder* builder);
  void CopyOpenRanges(std::vector<OpenRange>& ranges, size_t limit) const;
  std::vector<ScopeRange> Scope() const;

  const uint32_t thread_;
  const NvtxNames& names_;
  const std::atomic<bool>& has_writer_;
  std::vector<Stack<Pushed>> pushed_;
  ByteQueue queue_;
  std::vector<Stack<KeptName>> kept_names_;
  std::atomic<uint64_t> dropped_ = 0;
  std::atomic<uint64_t> unmatched_ends_ = 0;
  std::atomic<uint64_t> unread_payloads_ = 0;
  std::atomic<bool> has_ended_with_nothing_open_ = false;

  // Held while the writer waits for the disk, so the program's threads never wait for it.
  std::mutex reader_mutex_;
  std::vector<Stack<OpenRange>> open_;
};

// Inline: a range costs little more than two readings of the clock, so calls would show.

template <typename Range>
NvtxThreadLog::Stack<Range>& NvtxThreadLog::StackOf(std::vector<Stack<Range>>& stacks,
                                                    uint32_t domain) {
  for (Stack<Range>& stack : stacks) {
    if (stack.domain == domain) return stack;
  }
  return stacks.emplace_back(Stack<Range>{.domain = domain});
}

inline bool NvtxThreadLog::Append(Kind kind, int64_t value, uint32_t domain,
                                  std::string_view payload) {
  const size_t size = sizeof(Header) + payload.size();
  char* place = queue_.TryReserve(size);
  if (place == nullptr) [[unlikely]]
    place = ReserveSlowly(size, kind);
  if (place == nullptr) [[unlikely]]
    return false;
  const Header header{value, domain, static_cast<uint32_t>(payload.size()), kind};
  std::memcpy(place, &header, sizeof header);
  payload.copy(place + sizeof header, payload.size());
  queue_.Commit(size);
  return true;
}

inline int NvtxThreadLog::Push(uint32_t domain, std::string_view name, int64_t now_ns,
                               uint8_t watchers) {
  Stack<Pushed>& stack = StackOf(pushed_, domain);
  if (stack.depth >= kMaxDepth) [[unlikely]] {
    CountDropped();
  } else {
    if (stack.depth == stack.slots.size()) [[unlikely]]
      stack.slots.emplace_back();
    stack.slots[stack.depth] = {now_ns, watchers, Append(Kind::kPush, now_ns, domain, name)};
  }
  return static_cast<int>(stack.depth++);
}

inline NvtxThreadLog::Popped NvtxThreadLog::Pop(uint32_t domain, int64_t now_ns,
                                                int64_t latest_start_ns) {
  Stack<Pushed>& stack = StackOf(pushed_, domain);
  if (stack.depth == 0) [[unlikely]] {
    CountUnmatchedEnd();
    return {};
  }
  --stack.depth;
  if (stack.depth >= kMaxDepth) [[unlikely]]
    return {static_cast<int>(stack.depth)};
  const Pushed& range = stack.slots[stack.depth];
  if (range.is_logged) {
    Append(range.start_ns <= latest_start_ns ? Kind::kPop : Kind::kPopUnrecorded, now_ns, domain,
           {});
  }
  return {static_cast<int>(stack.depth), range.watchers};
}

}  // namespace klt::agent
