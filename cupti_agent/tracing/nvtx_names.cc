#include "cupti_agent/tracing/nvtx_names.h"

namespace klt::agent {

uint32_t NvtxNames::Register(std::string_view text) {
  if (text.empty()) return 0;
  const std::lock_guard lock(mutex_);
  std::string key(text);
  if (const auto found = handles_.find(key); found != handles_.end()) return found->second;
  const uint32_t handle = next_handle_.load(std::memory_order_relaxed);
  if (handle == kPageSize * pages_.size()) return 0;
  Page*& page = pages_[handle / kPageSize];
  if (page == nullptr) page = new Page{};
  (*page)[handle % kPageSize] = &handles_.emplace(std::move(key), handle).first->first;
  next_handle_.store(handle + 1, std::memory_order_release);
  return handle;
}

}  // namespace klt::agent
