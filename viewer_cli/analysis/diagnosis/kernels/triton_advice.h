#pragma once

#include <string>
#include <string_view>

#include "viewer_cli/analysis/diagnosis/kernels/kernel_case.h"

namespace klt::viewer::diagnosis {

// The fix for a kernel rule's fault. A Triton author has no threads, shared memory or barriers to
// change, only blocks, loads and the options of a launch. Empty for an unknown rule.
std::string TritonAdvice(std::string_view rule, const KernelCase& k);

}  // namespace klt::viewer::diagnosis
