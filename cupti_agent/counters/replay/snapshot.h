#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "cupti_agent/counters/replay/memory_map.h"
#include "cupti_agent/counters/replay/saved_pieces.h"

namespace klt::agent {

// The private device memory that a launch can reach, from before and after it ran. Nothing else is
// ever restored.
//
// A kernel can reach what its roots point into, and what that memory points into in turn; any word
// may be a pointer. The rest of the private memory is only hashed, which shows whether the launch
// got there by some other way.
//
// The context must be current and idle, except for the destructor. Everything throws Failure.
class Snapshot {
 public:
  // Before the launch. Throws NotRepeatable if it can reach shared memory.
  Snapshot(const DriverLibrary& driver, uint32_t device, MemoryScanner& scanner,
           const MemoryMap& map, std::span<const CUdeviceptr> roots);

  // After the launch. Throws NotRepeatable if it wrote memory that was not saved.
  void SaveResult();

  // Puts memory back as it was before the launch, or after it.
  void Rewind();
  void RestoreResult();

 private:
  void FindReachable(const MemoryMap& map, std::span<const CUdeviceptr> roots);
  bool IsRestUnchanged() const { return scanner_.Scan(rest_).hashes == hashes_of_rest_; }
  void Synchronize() const;

  const DriverLibrary& driver_;
  const uint32_t device_;
  MemoryScanner& scanner_;

  std::vector<Extent> rest_;
  std::vector<uint64_t> hashes_of_rest_;

  std::vector<Extent> pieces_;
  std::vector<uint64_t> hashes_before_;
  std::vector<uint64_t> hashes_after_;
  std::optional<SavedPieces> before_;
  std::optional<SavedPieces> after_;  // Only those that the launch changed.
};

}  // namespace klt::agent
