#pragma once

#include "proto/slice_kinds.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

// The moment at which a thread handed an operation to NCCL. model/collectives.h has what ran.
inline bool IsCollective(const Trace& trace, const Slice& slice) {
  return trace.texts[trace.tracks[slice.track].kind] == slice::kCollective;
}

}  // namespace klt::viewer
