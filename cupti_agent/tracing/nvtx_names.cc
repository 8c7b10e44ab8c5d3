#include "cupti_agent/tracing/nvtx_names.h"

#include <utility>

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

void NvtxNames::NameCategory(uint32_t domain, uint32_t category, std::string_view name) {
  constexpr size_t kMaxCategories = 65'536;
  const uint32_t handle = Register(name);
  const std::lock_guard lock(mutex_);
  if (categories_.size() == kMaxCategories && !categories_.contains({domain, category})) return;
  categories_[{domain, category}] = new_categories_[{domain, category}] = handle;
}

NvtxNames::Categories NvtxNames::TakeNewCategories() {
  const std::lock_guard lock(mutex_);
  return std::exchange(new_categories_, {});
}

void NvtxNames::RenewCategories() {
  const std::lock_guard lock(mutex_);
  new_categories_ = categories_;
}

}  // namespace klt::agent
