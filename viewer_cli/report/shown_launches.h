// Which profiled launches get a page in a report.
#pragma once

#include <string>
#include <vector>

#include "viewer_cli/report/kernel_index.h"

namespace klt::viewer::report {

struct ShownLaunches {
  // The first of each kernel has all its counters, if any of its launches has.
  std::vector<const Counters*> launches{};
  std::vector<std::string> omissions{};
};

ShownLaunches ChooseLaunches(const Trace& trace, const KernelIndex& kernels);

}  // namespace klt::viewer::report
