#include "cupti_agent/counters/replay/snapshot.h"

#include <algorithm>
#include <set>

#include "cupti_agent/counters/replay/not_repeatable.h"

namespace klt::agent {
namespace {

constexpr size_t kPieceBytes = size_t{1} << 20;
// Each link of a chain of allocations takes a scan. After so many, all are taken to be reachable.
constexpr int kMostLinks = 16;

void AppendPieces(Extent extent, std::vector<Extent>& pieces) {
  for (CUdeviceptr start = extent.start; start < extent.end; start += kPieceBytes) {
    pieces.push_back({start, std::min<CUdeviceptr>(start + kPieceBytes, extent.end)});
  }
}

}  // namespace

Snapshot::Snapshot(const DriverLibrary& driver, uint32_t device, MemoryScanner& scanner,
                   const MemoryMap& map, std::span<const CUdeviceptr> roots)
    : driver_(driver), device_(device), scanner_(scanner) {
  FindReachable(map, roots);
  hashes_of_rest_ = scanner.Scan(rest_).hashes;
  before_.emplace(driver, device, pieces_, hashes_before_);
}

void Snapshot::FindReachable(const MemoryMap& map, std::span<const CUdeviceptr> roots) {
  std::set<CUdeviceptr> reservations;  // Those that are reached.
  for (const CUdeviceptr root : roots) {
    if (const std::optional<size_t> found = map.Find(root)) {
      reservations.insert(map.regions[*found].reservation);
    }
  }
  std::vector<Extent> targets;
  std::vector<const Region*> unscanned;
  for (const Region& region : map.regions) {
    targets.push_back(region.extent);
    unscanned.push_back(&region);
  }
  for (int links = 0;; ++links) {
    std::vector<Extent> pieces;
    std::erase_if(unscanned, [&](const Region* region) {
      const bool is_reached = reservations.contains(region->reservation);
      if (region->why_shared != nullptr) {
        if (is_reached) throw NotRepeatable(region->why_shared);
        return false;
      }
      if (is_reached || links == kMostLinks) AppendPieces(region->extent, pieces);
      return is_reached || links == kMostLinks;
    });
    if (pieces.empty()) break;
    const MemoryScanner::Result scan = scanner_.Scan(pieces, targets);
    pieces_.insert(pieces_.end(), pieces.begin(), pieces.end());
    hashes_before_.insert(hashes_before_.end(), scan.hashes.begin(), scan.hashes.end());
    for (size_t i = 0; i < targets.size(); ++i) {
      if (scan.is_target[i] != 0) reservations.insert(map.regions[i].reservation);
    }
  }
  for (const Region* region : unscanned) {
    if (region->why_shared == nullptr) AppendPieces(region->extent, rest_);
  }
}

void Snapshot::SaveResult() {
  if (!IsRestUnchanged()) throw NotRepeatable("it writes memory that it was given no pointer to");
  hashes_after_ = scanner_.Scan(pieces_).hashes;
  std::vector<Extent> changed;
  std::vector<uint64_t> hashes;
  for (size_t i = 0; i < pieces_.size(); ++i) {
    if (hashes_after_[i] == hashes_before_[i]) continue;
    changed.push_back(pieces_[i]);
    hashes.push_back(hashes_after_[i]);
  }
  after_.emplace(driver_, device_, changed, hashes);
}

// Each run is scanned anew, since a kernel with races need not write the same places every time.
void Snapshot::Rewind() {
  const std::vector<uint64_t> hashes = scanner_.Scan(pieces_).hashes;
  for (size_t i = 0; i < pieces_.size(); ++i) {
    if (before_ && hashes[i] != hashes_before_[i]) before_->Restore(i);
  }
  Synchronize();
}

void Snapshot::RestoreResult() {
  if (!before_ || !after_) return;
  // Without a scan first, so that nothing but a copy has to succeed.
  size_t changed = 0;
  for (size_t i = 0; i < pieces_.size(); ++i) {
    if (hashes_after_[i] != hashes_before_[i]) after_->Restore(changed++);
  }
  const std::vector<uint64_t> hashes = scanner_.Scan(pieces_).hashes;
  for (size_t i = 0; i < pieces_.size(); ++i) {
    if (hashes[i] != hashes_after_[i] && hashes_after_[i] == hashes_before_[i]) before_->Restore(i);
  }
  Synchronize();
  if (!IsRestUnchanged()) {
    throw Failure(notice::kCountersFailed, "it wrote memory that its first run had left alone.");
  }
}

void Snapshot::Synchronize() const {
  driver_.Check(driver_.CtxSynchronize(), "restore the GPU's memory");
}

}  // namespace klt::agent
