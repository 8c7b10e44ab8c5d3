// Which profiled launches get a page in a report.
#pragma once

#include <string>
#include <vector>

#include "viewer_cli/report/kernel_index.h"

namespace klt::viewer::report {

// By the kernel's number, or null: its first launch with all counters, or else its first with some.
std::vector<const Counters*> FirstLaunches(const Trace& trace, const KernelIndex& kernels);

struct ShownLaunches {
  std::vector<const Counters*> firsts{};    // As above, and null for kernels that are left out.
  std::vector<const Counters*> launches{};  // Those, and then some more.
  std::vector<std::string> omissions{};
};

ShownLaunches ChooseLaunches(const Trace& trace, const KernelIndex& kernels);

}  // namespace klt::viewer::report
