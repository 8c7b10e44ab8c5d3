// Which NVTX ranges own a call, and with it the GPU work that the call submitted.
//
// A range owns the calls that are made while it is open, on its own thread and on the threads that
// work for that one (range_nesting.h). Graph nodes also belong to the ranges that were open when
// they were captured: see GraphNode::scope. This is of all that was loaded, whatever is selected.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <span>
#include <vector>

#include "viewer_cli/model/range_nesting.h"

namespace klt::viewer {

class RangeOwners {
 public:
  explicit RangeOwners(const Model& model);

  const ThreadRole& RoleOf(uint32_t thread) const { return roles_[thread]; }
  // A range that crosses others has no parent, and is nobody's innermost.
  bool Overlaps(uint32_t range) const { return overlaps_[range]; }

  // These take and give ids, with kNoEvent for no range. A parent has a lower id than its children.
  uint32_t InnermostOf(uint32_t call) const { return innermost_of_calls_[call]; }
  uint32_t ParentOf(uint32_t range) const { return parents_[range]; }
  // All that own the call, outermost first.
  std::vector<uint32_t> PathOf(const Trace& trace, uint32_t call) const;

  bool Owns(const Range& range, const Call& call) const;

 private:
  std::vector<bool> overlaps_;
  std::vector<uint32_t> overlapping_;
  std::vector<ThreadRole> roles_;
  Packed<uint32_t> parents_;
  Packed<uint32_t> innermost_of_calls_;
};

// Finds what ranges own among some of the work.
class OwnedWork {
 public:
  OwnedWork(const Model& model, std::span<const uint32_t> work_ids);

  // Places in `work_ids`, in ascending order.
  std::vector<uint32_t> Of(const Range& range) const;

 private:
  struct Submitted {
    uint32_t call;
    uint32_t place;
  };

  const Model& model_;
  // By call. A thread also has what the threads that work for it submitted.
  absl::flat_hash_map<uint32_t, std::vector<Submitted>> by_thread_;
};

}  // namespace klt::viewer
