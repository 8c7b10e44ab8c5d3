#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "cupti_agent/counters/replay/memory_map.h"
#include "cupti_agent/cupti/subscription.h"

namespace klt::agent {

// Follows where the program's memory comes from, and which of it others are given access to. Frees
// are not followed: the driver is asked what is still there. Thread-safe.
class AllocationWatch {
 public:
  AllocationWatch(const DriverLibrary& driver, Subscription& subscription);

  void AddVariable(CUdeviceptr address, size_t bytes) { Add(address, bytes, Sharing::kPrivate); }

  // Memory that these point into, and that no call has announced, is not known to be private.
  void AddUnannounced(std::span<const CUdeviceptr> words);

  // Whether one of these points into pinned memory.
  bool PointsToHost(std::span<const CUdeviceptr> words) const;

  // As a kernel in that context sees it. The context must be current.
  MemoryMap MapFor(CUcontext context, uint32_t device);

 private:
  enum Sharing : uint8_t { kPrivate, kShared, kUnknown };
  struct Allocation {
    size_t bytes = 0;
    std::shared_ptr<Sharing> sharing{};  // One for all mappings of the same physical memory.
    bool is_mapping = false;             // Of cuMemMap.
  };

  void WatchAllocations(Subscription& subscription);
  void WatchMappings(Subscription& subscription);
  void WatchImports(Subscription& subscription);
  void WatchExports(Subscription& subscription);

  void Add(CUdeviceptr address, size_t bytes, Sharing sharing);
  void Share(CUdeviceptr address, size_t bytes);
  void ShareHandle(CUmemGenericAllocationHandle handle);
  // The caller of these holds mutex_.
  void Insert(CUdeviceptr address, Allocation allocation);
  auto Overlapping(CUdeviceptr address, size_t bytes);

  const DriverLibrary& driver_;
  std::atomic<bool> has_surfaces_ = false;
  std::mutex mutex_;
  std::map<CUdeviceptr, Allocation> allocations_;
  std::map<CUmemGenericAllocationHandle, std::shared_ptr<Sharing>> created_handles_;
};

}  // namespace klt::agent
