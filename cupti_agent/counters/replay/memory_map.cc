#include "cupti_agent/counters/replay/memory_map.h"

#include <algorithm>

#include "cupti_agent/counters/replay/not_repeatable.h"
#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

auto FirstAfter(const std::vector<Region>& regions, CUdeviceptr address) {
  return std::partition_point(regions.begin(), regions.end(),
                              [&](const Region& each) { return each.extent.start <= address; });
}

// Adds the parts of the process's mappings that pass `is_wanted`, and that no region has yet.
template <typename Test>
void FillGaps(std::vector<Region>& regions, const char* why_shared, Test is_wanted) {
  const std::vector<Mapping> mappings = ReadMappings();
  if (mappings.empty()) throw NotRepeatable("/proc/self/maps cannot be read");
  std::vector<Region> filled;
  auto next = regions.begin();
  for (const Mapping& mapping : mappings) {
    if (!is_wanted(mapping)) continue;
    CUdeviceptr start = mapping.start;
    const CUdeviceptr end = mapping.end;
    while (start < end) {
      if (!filled.empty()) start = std::max(start, filled.back().extent.end);
      const bool meets_next = next != regions.end() && next->extent.start < end;
      const CUdeviceptr gap_end = meets_next ? next->extent.start : end;
      if (start < gap_end) filled.push_back({{start, gap_end}, start, why_shared});
      if (!meets_next) break;
      filled.push_back(*next++);
    }
  }
  filled.insert(filled.end(), next, regions.end());
  regions = std::move(filled);
}

}  // namespace

void MemoryMap::Append(const Region& region) {
  if (regions.empty() || regions.back().extent.end <= region.extent.start) {
    regions.push_back(region);
  }
}

// Its pages move to the GPU as they are used, so the counters of host memory miss them.
void MemoryMap::AddPageableHostMemory(std::span<const CUdeviceptr> argument_words) {
  has_remote_memory = true;
  FillGaps(regions, "it can reach ordinary host memory", [&](const Mapping& mapping) {
    const auto is_inside = [&](CUdeviceptr word) {
      return mapping.start <= word && word < mapping.end;
    };
    return mapping.access.starts_with("rw") &&
           (mapping.start > UINT32_MAX || std::ranges::any_of(argument_words, is_inside));
  });
}

// The driver keeps the addresses of device memory from other use with mappings that allow nothing.
// Exporting memory leaves no mark that the driver shows, and CUPTI does not announce code that was
// loaded earlier. So whatever is older than the recording counts as shared.
void MemoryMap::AddOlderAllocations() {
  has_remote_memory = has_surfaces = true;
  FillGaps(regions,
           "it can reach memory that was allocated before kernelight_start, and may have been "
           "shared since",
           [](const Mapping& mapping) {
             return mapping.access.starts_with("---") || mapping.is_of_uvm;
           });
}

std::optional<size_t> MemoryMap::Find(CUdeviceptr address) const {
  const auto after = FirstAfter(regions, address);
  if (after == regions.begin() || address > std::prev(after)->extent.end) return std::nullopt;
  return after - regions.begin() - 1;
}

// Allocations can lie side by side, so the argument may be inside a private one. One that is at the
// start of a private allocation is taken to mean that, unless it is also the end of managed memory:
// small private allocations start at the end of exported ones all the time.
const Region* MemoryMap::SharedRegionBeside(CUdeviceptr argument) const {
  const auto after = FirstAfter(regions, argument);
  auto before = std::make_reverse_iterator(after);
  const bool is_at_start = before != regions.rend() && before->extent.start == argument;
  if (is_at_start && ++before != regions.rend() && before->is_managed &&
      before->extent.end == argument)
    return &*before;
  if (is_at_start || after == regions.end() || after->why_shared == nullptr) return nullptr;
  const CUdeviceptr margin = after->is_managed ? 1 << 20 : 4096;
  return after->extent.start - argument <= margin ? &*after : nullptr;
}

// A number that would fit one of the kernel's own arrays is usually a size or a stride, and one of
// 32 bits may be anything. So these count only if they lead to the very start of shared memory, and
// that is not where the pointer's own allocation ends.
const Region* MemoryMap::SharedRegionAtDistance(std::span<const CUdeviceptr> argument_words,
                                                std::span<const int32_t> argument_integers) const {
  if (!has_shared_regions()) return nullptr;
  std::vector<CUdeviceptr> pointers;
  uint64_t largest_array = 0;
  for (const CUdeviceptr word : argument_words) {
    const std::optional<size_t> index = Find(word);
    if (!index) continue;
    pointers.push_back(word);
    largest_array =
        std::max<uint64_t>(largest_array, regions[*index].extent.end - regions[*index].reservation);
  }
  const auto reached = [&](uint64_t distance, bool may_be_anything) -> const Region* {
    for (const CUdeviceptr pointer : pointers) {
      for (uint64_t element_bytes = 1; element_bytes <= 16; element_bytes *= 2) {
        const CUdeviceptr target = pointer + distance * element_bytes;
        const std::optional<size_t> index = Find(target);
        if (!index || regions[*index].why_shared == nullptr) continue;
        const bool is_own_end = regions[Find(pointer).value_or(0)].extent.end == target;
        if (!may_be_anything || (target == regions[*index].extent.start && !is_own_end)) {
          return &regions[*index];
        }
      }
    }
    return nullptr;
  };
  for (const uint64_t distance : argument_words) {
    // A negative one is larger, too.
    if (const Region* shared = reached(distance, distance <= largest_array)) return shared;
  }
  for (const int64_t distance : argument_integers) {
    if (const Region* shared = reached(distance, true)) return shared;
  }
  return nullptr;
}

bool MemoryMap::has_shared_regions() const {
  return std::any_of(regions.begin(), regions.end(),
                     [](const Region& each) { return each.why_shared != nullptr; });
}

}  // namespace klt::agent
