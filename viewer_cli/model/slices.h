// What the reports need to know of a slice, whatever its kind.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

// Whether the GPU computes or moves data during it.
bool IsGpuWork(const Trace& trace, const Slice& slice);
bool IsMigration(const Trace& trace, const Slice& slice);
// A sample of what a thread or a worker did.
bool IsThreadState(const Trace& trace, const Slice& slice);
// Neither such a sample nor the handing over of a collective.
bool IsOtherWork(const Trace& trace, const Slice& slice);
bool HasOtherWork(const Trace& trace);

std::optional<uint64_t> BytesOf(const Trace& trace, const Slice& slice);

// "[CUDA memcpy Unified Host-to-Device]", as in Nsight Systems, or "[CUDA decompression]".
std::string OperationName(const Trace& trace, const Slice& slice);

}  // namespace klt::viewer
