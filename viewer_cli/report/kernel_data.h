#pragma once

#include <string>
#include <vector>

#include "viewer_cli/analysis/flame/flame.h"
#include "viewer_cli/report/html_file.h"
#include "viewer_cli/report/json.h"
#include "viewer_cli/report/kernel_index.h"
#include "viewer_cli/report/report.h"

namespace klt::viewer::report {

// Adds a part for each profiled launch, and one with the occupancy of each other costly kernel.
// Returns the list of all kernels, which names those parts.
Json AddKernels(const Subject& subject, const KernelIndex& kernels, const Flames& flames,
                HtmlFile& file, std::vector<std::string>& omissions);

}  // namespace klt::viewer::report
