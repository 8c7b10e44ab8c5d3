// The configuration of a Triton kernel, from the variables of the frame that launches it. That
// frame is JITFunction.run of the calling thread, so nothing else can change them.
#pragma once

#include <cstdint>
#include <string>

#include "cupti_agent/python/frame_walker.h"

namespace klt::agent {

// Equal for the launches of one compiled kernel, and cheap.
uint64_t TritonIdentityOf(FrameWalker& walker, const Frame& frame);

// The kernel's constants and options, such as "BLOCK=128, num_warps=4". Empty if it has none.
std::string TritonConfigOf(FrameWalker& walker, const Frame& frame);

}  // namespace klt::agent
