#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "cupti_agent/cupti/subscription.h"

namespace klt::agent {

// CUPTI restores pinned and managed memory too, and so undoes what another thread has written there
// since it saved. Such a thread makes no CUDA call that could be held, so this looks for signs of
// it.
class HostMemoryWatch {
 public:
  explicit HostMemoryWatch(Subscription& subscription);

  static void NoteThatThisThreadLaunches();

  // The GPU must be idle and the gate closed. It may watch the memory for a moment.
  bool MayHaveOtherWriter();

 private:
  struct Block {
    size_t bytes = 0;  // 0 if reading it would have effects, as for managed memory.
    CUcontext context = nullptr;
    // While the thread that allocated it lives and has launched nothing, like a data loader's.
    std::shared_ptr<const std::atomic<bool>> is_helpers{};
  };

  void Add(const void* address, size_t bytes, CUcontext context);
  void Remove(const void* address);
  // The caller holds mutex_.
  uint64_t Fingerprint() const;

  std::mutex mutex_;
  std::map<const void*, Block> blocks_;
  bool has_watched_ = false;
  bool has_seen_writer_ = false;
};

}  // namespace klt::agent
