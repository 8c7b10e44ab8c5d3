#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

namespace klt::agent {

// Domain names, registered strings and the names of categories. The program keeps their handles for
// as long as it likes, so nothing is ever removed.
class NvtxNames {
 public:
  // The same text gives the same handle. 0 stands for the empty text, or a full table.
  uint32_t Register(std::string_view text);

  // Takes no lock. Empty for a handle that was never given out.
  std::string_view Find(uintptr_t handle) const {
    if (handle == 0 || handle >= next_handle_.load(std::memory_order_acquire)) return {};
    return *(*pages_[handle / kPageSize])[handle % kPageSize];
  }

  // The handles of names, by that of the domain and by the category.
  using Categories = std::map<std::pair<uint32_t, uint32_t>, uint32_t>;
  void NameCategory(uint32_t domain, uint32_t category, std::string_view name);
  Categories TakeNewCategories();
  void RenewCategories();  // All of them are new to a new recording.

  // Held across fork, so that the child's copy is whole.
  std::mutex& mutex() { return mutex_; }

 private:
  static constexpr size_t kPageSize = 1024;
  using Page = std::array<const std::string*, kPageSize>;

  std::mutex mutex_;
  std::unordered_map<std::string, uint32_t> handles_;
  Categories categories_;
  Categories new_categories_;
  std::array<Page*, kPageSize> pages_{};
  std::atomic<uint32_t> next_handle_ = 1;
};

}  // namespace klt::agent
