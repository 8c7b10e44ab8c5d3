#include "cupti_agent/counters/replay/saved_pieces.h"

#include <sys/mman.h>

#include <algorithm>

#include "common/base/aligned.h"
#include "cupti_agent/counters/replay/host_room.h"
#include "cupti_agent/counters/replay/not_repeatable.h"

namespace klt::agent {
namespace {

// For CUPTI's buffers, and for other programs on the GPU.
constexpr size_t kSpareDeviceBytes = size_t{1} << 30;
constexpr size_t kSpareHostBytes = size_t{1} << 30;
constexpr size_t kHostBlockBytes = size_t{64} << 20;
constexpr size_t kAlignment = 256;

}  // namespace

void SavedPieces::Unmapper::operator()(void* memory) const { munmap(memory, bytes); }

SavedPieces::SavedPieces(const DriverLibrary& driver, uint32_t device,
                         std::span<const Extent> pieces, std::span<const uint64_t> hashes)
    : driver_(driver) {
  size_t wanted = 0;
  for (size_t i = 0; i < pieces.size(); ++i) {
    if (hashes[i] != MemoryScanner::kHashOfZeros) wanted += Aligned(pieces[i].bytes(), kAlignment);
  }
  size_t free = 0;
  size_t total = 0;
  driver.MemGetInfo_v2(&free, &total);
  if (const size_t bytes = std::min(wanted, free - std::min(free, kSpareDeviceBytes)); bytes > 0) {
    room_.start = on_device_.emplace(driver, device, bytes).address();
    room_.end = room_.start + bytes;
  }
  for (size_t i = 0; i < pieces.size(); ++i) {
    Copy& copy = copies_.emplace_back(Copy{pieces[i]});
    if (hashes[i] == MemoryScanner::kHashOfZeros) continue;
    copy.saved_at = Place(pieces[i].bytes());
    driver.Check(driver.Memcpy(copy.saved_at, pieces[i].start, pieces[i].bytes()),
                 "save the GPU's memory");
  }
  driver.Check(driver.CtxSynchronize(), "save the GPU's memory");
}

CUdeviceptr SavedPieces::Place(size_t bytes) {
  bytes = Aligned(bytes, kAlignment);
  if (room_.bytes() < bytes) TakeHostBlock();
  room_.start += bytes;
  return room_.start - bytes;
}

// The room is read again for each block, and as much is left as has been taken. So the ranks of a
// job, which all save at once, see each other's copies and cannot use it up together.
void SavedPieces::TakeHostBlock() {
  const size_t taken = (host_blocks_.size() + 1) * kHostBlockBytes;
  void* block = AvailableHostBytes() < taken + kSpareHostBytes
                    ? MAP_FAILED
                    : mmap(nullptr, kHostBlockBytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) {
    throw NotRepeatable("neither the GPU nor the host has room for a copy of its memory");
  }
  host_blocks_.emplace_back(block, Unmapper{kHostBlockBytes});
  madvise(block, kHostBlockBytes, MADV_HUGEPAGE);
  madvise(block, kHostBlockBytes, MADV_DONTFORK);
  room_ = {UnifiedAddressOf(block), UnifiedAddressOf(block) + kHostBlockBytes};
}

void SavedPieces::Restore(size_t piece) const {
  const auto& [original, saved_at] = copies_[piece];
  driver_.Check(saved_at == 0 ? driver_.MemsetD8_v2(original.start, 0, original.bytes())
                              : driver_.Memcpy(original.start, saved_at, original.bytes()),
                "restore the GPU's memory");
}

}  // namespace klt::agent
