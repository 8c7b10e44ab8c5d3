#include "cupti_agent/tracing/nvtx_thread_log.h"

#include <algorithm>

#include "cupti_agent/tracing/packed_arguments.h"
#include "cupti_agent/writer/trace_writer.h"

namespace klt::agent {
namespace {

// Some 80 ms of a thread that does nothing but push and pop; the writer comes every 20.
constexpr size_t kMaxWaitingBytes = size_t{32} << 20;
constexpr size_t kMaxScopeRanges = 256;

template <typename Stacks>
bool AreEmpty(const Stacks& stacks) {
  return std::all_of(stacks.begin(), stacks.end(),
                     [](const auto& stack) { return stack.depth == 0; });
}

// Takes a value off the front of `bytes`.
template <typename Value>
Value Take(std::string_view& bytes) {
  Value value{};
  std::memcpy(&value, bytes.data(), std::min(sizeof value, bytes.size()));
  bytes.remove_prefix(sizeof value);
  return value;
}

}  // namespace

void OpenRange::Amend(std::string_view new_name, std::string_view more_arguments) {
  if (!new_name.empty()) name = new_name;
  MergePacked(more_arguments, arguments);
}

char* NvtxThreadLog::ReserveSlowly(size_t size, Kind kind) {
  if (!has_writer_) Skip();
  // The pop of a logged push is never dropped, or later pops would end the wrong ranges.
  if (queue_.waiting_bytes() < kMaxWaitingBytes || kind == Kind::kPop ||
      kind == Kind::kPopUnrecorded) {
    return queue_.ReserveInNewBlock(size);
  }
  kind == Kind::kAmend ? CountUnreadPayloads(1) : CountDropped();
  return nullptr;
}

void NvtxThreadLog::Amend(uint32_t domain, std::string_view name, std::string_view arguments) {
  const Stack<Pushed>& stack = StackOf(pushed_, domain);
  if (stack.depth == 0 || stack.depth > kMaxDepth || !stack.slots[stack.depth - 1].is_logged)
    return;
  Append(Kind::kAmend, std::ssize(name), domain, std::string(name).append(arguments));
}

void NvtxThreadLog::KeepName(uint32_t domain, int depth, std::string_view name) {
  const auto slot = static_cast<size_t>(depth);
  if (slot >= kMaxScopeRanges) return;
  std::vector<KeptName>& kept = StackOf(kept_names_, domain).slots;
  if (slot >= kept.size()) kept.resize(slot + 1);
  kept[slot].start_ns = StackOf(pushed_, domain).slots[slot].start_ns;
  kept[slot].name = name;
}

std::vector<ScopeRange> NvtxThreadLog::KeptRanges() {
  std::vector<ScopeRange> ranges;
  for (const Stack<Pushed>& stack : pushed_) {
    const std::vector<KeptName>& kept = StackOf(kept_names_, stack.domain).slots;
    for (size_t i = 0; i < std::min(stack.depth, kept.size()); ++i) {
      // A range that began before names were kept has none.
      const bool is_named = kept[i].start_ns == stack.slots[i].start_ns;
      ranges.push_back({is_named ? kept[i].name : "", std::string(names_.Find(stack.domain))});
    }
  }
  return ranges;
}

void NvtxThreadLog::AddEnded(const OpenRange& range, int64_t end_ns) {
  const EndedRange ended{range.start_ns, range.thread, static_cast<uint32_t>(range.name.size()),
                         range.style};
  std::string payload(reinterpret_cast<const char*>(&ended), sizeof ended);
  Append(Kind::kEnded, end_ns, range.domain, payload.append(range.name).append(range.arguments));
}

bool NvtxThreadLog::AddGraphNode(uint64_t node) {
  return !AreEmpty(pushed_) && Append(Kind::kGraphNode, static_cast<int64_t>(node), 0, {});
}

void NvtxThreadLog::MarkThreadEnded() { has_ended_with_nothing_open_ = AreEmpty(pushed_); }

void NvtxThreadLog::Write(ChunkBuilder& builder, std::vector<OpenRange>& open, size_t open_limit) {
  const std::lock_guard lock(reader_mutex_);
  Read(&builder);
  CopyOpenRanges(open, open_limit);
}

uint64_t NvtxThreadLog::Skip() {
  const std::unique_lock lock(reader_mutex_, std::try_to_lock);
  return lock ? Read(nullptr) : 0;
}

uint64_t NvtxThreadLog::Read(ChunkBuilder* builder) {
  uint64_t ranges = 0;
  queue_.Drain([&](std::string_view records) {
    if (builder != nullptr && !records.empty()) NameThreadOnce(*builder, thread_);
    while (!records.empty()) {
      const auto header = Take<Header>(records);
      Apply(header, records.substr(0, header.size), builder);
      if (header.kind == Kind::kPop || header.kind == Kind::kEnded) ++ranges;
      records.remove_prefix(header.size);
    }
  });
  const uint64_t dropped = dropped_.exchange(0);
  const uint64_t unmatched_ends = unmatched_ends_.exchange(0);
  const uint64_t unread_payloads = unread_payloads_.exchange(0);
  if (builder == nullptr) return ranges + dropped;
  builder->description().CountLoss(loss::kNvtxUnread, unread_payloads);
  builder->description().CountLoss(loss::kNvtxDropped, dropped);
  builder->description().CountLoss(loss::kNvtxUnmatched, unmatched_ends);
  return ranges;
}

void NvtxThreadLog::Apply(const Header& header, std::string_view payload, ChunkBuilder* builder) {
  if (header.kind == Kind::kPush) {
    Stack<OpenRange>& stack = StackOf(open_, header.domain);
    if (stack.depth == stack.slots.size())
      stack.slots.push_back({.thread = thread_, .domain = header.domain});
    OpenRange& range = stack.slots[stack.depth++];
    range.start_ns = header.value;
    if (range.name != payload) range.name = payload;  // In a loop it is the same.
    range.arguments.clear();
  } else if (header.kind == Kind::kAmend) {
    Stack<OpenRange>& stack = StackOf(open_, header.domain);
    const auto name_bytes = static_cast<size_t>(header.value);
    stack.slots[stack.depth - 1].Amend(payload.substr(0, name_bytes), payload.substr(name_bytes));
  } else if (header.kind == Kind::kPop || header.kind == Kind::kPopUnrecorded) {
    Stack<OpenRange>& stack = StackOf(open_, header.domain);
    const OpenRange& range = stack.slots[--stack.depth];
    if (builder == nullptr || header.kind == Kind::kPopUnrecorded) return;
    builder->Add(RangeEvent{thread_,
                            {range.start_ns, header.value},
                            range.name,
                            names_.Find(header.domain),
                            RangeStyle::kPushPop,
                            Unpack(range.arguments)});
  } else if (builder != nullptr && header.kind == Kind::kEnded) {
    const auto range = Take<EndedRange>(payload);
    NameThreadOnce(*builder, range.thread);
    builder->Add(RangeEvent{range.thread,
                            {range.start_ns, header.value},
                            payload.substr(0, range.name_bytes),
                            names_.Find(header.domain),
                            range.style,
                            Unpack(payload.substr(range.name_bytes))});
  } else if (builder != nullptr) {
    builder->Add(GraphNodeEvent{.node = static_cast<uint64_t>(header.value), .scope = Scope()});
  }
}

void NvtxThreadLog::CopyOpenRanges(std::vector<OpenRange>& ranges, size_t limit) const {
  for (const Stack<OpenRange>& stack : open_) {
    for (size_t i = 0; i < stack.depth && ranges.size() < limit; ++i)
      ranges.push_back(stack.slots[i]);
  }
}

std::vector<ScopeRange> NvtxThreadLog::Scope() const {
  std::vector<OpenRange> open;
  CopyOpenRanges(open, kMaxScopeRanges);
  // Each domain has a stack of its own.
  std::stable_sort(open.begin(), open.end(),
                   [](const auto& a, const auto& b) { return a.start_ns < b.start_ns; });
  std::vector<ScopeRange> scope;
  scope.reserve(open.size());
  for (const OpenRange& range : open)
    scope.push_back({range.name, std::string(names_.Find(range.domain))});
  return scope;
}

}  // namespace klt::agent
