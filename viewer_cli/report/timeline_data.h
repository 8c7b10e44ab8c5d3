#pragma once

#include <string>
#include <vector>

#include "viewer_cli/analysis/ranks/lateness.h"
#include "viewer_cli/report/html_file.h"
#include "viewer_cli/report/kernel_index.h"
#include "viewer_cli/report/report.h"

namespace klt::viewer::report {

// Adds the part "timeline", with the lanes, and for each process a part with what is on them, so
// that the page unpacks only the ranks that it shows. `lateness` is null for one GPU.
void AddTimeline(const Subject& subject, const KernelIndex& kernels,
                 const ranks::Lateness* lateness, HtmlFile& file,
                 std::vector<std::string>& omissions);

}  // namespace klt::viewer::report
