#include "cupti_agent/tracing/nvtx_thread_log.h"

#include <algorithm>

namespace klt::agent {
namespace {

constexpr size_t kMaxDepth = 100'000;
// Some 40 ms of a thread that does nothing but push and pop; the writer comes every 20.
constexpr size_t kMaxBatchBytes = size_t{32} << 20;

}  // namespace

void RangeBatch::Add(const OpenRange& range, int64_t end_ns) {
  if (entries.size() * sizeof(Entry) + names.size() > kMaxBatchBytes) {
    ++dropped;
    return;
  }
  names += range.name;
  entries.push_back({.time = {range.start_ns, end_ns},
                     .thread = range.thread,
                     .domain = range.domain,
                     .name_size = static_cast<uint32_t>(range.name.size()),
                     .style = range.style});
}

void RangeBatch::Clear() {
  entries.clear();
  names.clear();
  dropped = 0;
  unmatched_ends = 0;
}

NvtxThreadLog::Stack& NvtxThreadLog::StackOf(uint32_t domain) {
  for (Stack& stack : stacks_) {
    if (stack.domain == domain) return stack;
  }
  return stacks_.emplace_back(Stack{.domain = domain});
}

int NvtxThreadLog::Push(uint32_t domain, std::string_view name, int64_t now_ns, bool is_watched) {
  Stack& stack = StackOf(domain);
  if (stack.depth == stack.slots.size() && stack.depth < kMaxDepth) {
    stack.slots.push_back({.thread = thread_, .domain = domain});
  }
  if (stack.depth < stack.slots.size()) {
    OpenRange& range = stack.slots[stack.depth];
    if (range.name != name)
      range.name = name;  // In a loop it is the same, and comparing is cheaper.
    range.start_ns = now_ns;
    range.is_watched = is_watched;
  } else {
    ++batch_.dropped;
  }
  return static_cast<int>(stack.depth++);
}

NvtxThreadLog::Popped NvtxThreadLog::Pop(uint32_t domain, int64_t now_ns, int64_t latest_start_ns) {
  Stack& stack = StackOf(domain);
  if (stack.depth == 0) {
    ++batch_.unmatched_ends;
    return {};
  }
  if (--stack.depth >= stack.slots.size()) return {static_cast<int>(stack.depth)};
  const OpenRange& range = stack.slots[stack.depth];
  if (range.start_ns <= latest_start_ns) batch_.Add(range, now_ns);
  return {static_cast<int>(stack.depth), range.is_watched};
}

void NvtxThreadLog::CopyOpenRanges(std::vector<OpenRange>& ranges, size_t limit) const {
  for (const Stack& stack : stacks_) {
    for (size_t i = 0; i < std::min(stack.depth, stack.slots.size()) && ranges.size() < limit;
         ++i) {
      ranges.push_back(stack.slots[i]);
    }
  }
}

bool NvtxThreadLog::IsSpent() const {
  return thread_ended_ && batch_.entries.empty() && batch_.unmatched_ends == 0 &&
         std::all_of(stacks_.begin(), stacks_.end(),
                     [](const Stack& stack) { return stack.depth == 0; });
}

}  // namespace klt::agent
