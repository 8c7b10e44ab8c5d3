#include "cupti_agent/tracing/nvtx_thread_log.h"

#include <algorithm>

namespace klt::agent {

void NvtxThreadLog::CopyOpenRanges(std::vector<OpenRange>& ranges, size_t limit) const {
  for (const Stack& stack : stacks_) {
    for (size_t i = 0; i < std::min(stack.depth, stack.slots.size()) && ranges.size() < limit;
         ++i) {
      ranges.push_back(stack.slots[i]);
    }
  }
}

bool NvtxThreadLog::IsSpent() const {
  return thread_ended_ && batch_.empty() &&
         std::all_of(stacks_.begin(), stacks_.end(),
                     [](const Stack& stack) { return stack.depth == 0; });
}

}  // namespace klt::agent
