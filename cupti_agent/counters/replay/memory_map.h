#pragma once

#include <optional>
#include <span>
#include <vector>

#include "cupti_agent/counters/replay/memory_scanner.h"

namespace klt::agent {

struct Region {
  Extent extent{};
  // An array may span all the regions of one reservation of addresses.
  CUdeviceptr reservation = 0;
  // Null if only this context can write it. Otherwise why a kernel that can reach it runs only
  // once.
  const char* why_shared = nullptr;
  bool is_managed = false;
};

// The memory that may lie on one GPU. No counter tells a kernel's accesses to its shared regions
// from those to private ones, so what counts there is whether the kernel has a pointer.
struct MemoryMap {
  // Passes over a region that starts before the last one ends.
  void Append(const Region& region);
  // Adds what the GPU can reach without the driver having announced it. A program that is not
  // position-independent, as many Pythons are not, has its heap below 4 GiB, where every count and
  // index would pass for a pointer. So that part is added only if an argument points there.
  void AddPageableHostMemory(std::span<const CUdeviceptr> argument_words);
  // Adds, as shared, whatever else the driver may have allocated.
  void AddOlderAllocations();

  // The region that an address points into, or just past.
  std::optional<size_t> Find(CUdeviceptr address) const;
  // The shared region that an argument may be meant for although it points just outside, as those
  // of reverse iterators, of arrays that count from 1 and of grids with ghost cells do. Null if
  // none.
  const Region* SharedRegionBeside(CUdeviceptr argument) const;
  // The shared region that one of the arguments leads to when another is added as an index.
  const Region* SharedRegionAtDistance(std::span<const CUdeviceptr> argument_words,
                                       std::span<const int32_t> argument_integers = {}) const;
  bool has_shared_regions() const;

  std::vector<Region> regions{};  // In order.
  // Pinned memory, or that of another GPU. AccessProbe counts the accesses to those.
  bool has_remote_memory = false;
  bool has_surfaces = false;
};

}  // namespace klt::agent
