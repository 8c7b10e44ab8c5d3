// Which frame of a CUDA call's stack is the program's own line that made the call.
#pragma once

#include <span>
#include <string_view>

#include "viewer_cli/symbols/symbolizer.h"

namespace klt::viewer {

// The call's stack from that frame outwards: without the profiler, the driver, the CUDA runtime
// and its headers, and what nvcc generates for <<<...>>>. Empty if the call has no stack.
// `kernel` is the symbol of the kernel that the call launched, if any.
std::span<const SourceFrame> LaunchingFrames(const Trace& trace, const Call& call,
                                             std::string_view kernel, Symbolizer& symbolizer);

// The first of those, if its file and line are known; else null.
const SourceFrame* LaunchingLine(const Trace& trace, const Call& call, std::string_view kernel,
                                 Symbolizer& symbolizer);

}  // namespace klt::viewer
