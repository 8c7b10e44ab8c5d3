#pragma once

#include <string>
#include <vector>

#include "viewer_cli/report/html_file.h"
#include "viewer_cli/report/kernel_index.h"
#include "viewer_cli/report/report.h"

namespace klt::viewer::report {

// Adds the parts "timeline", with the lanes, and "events", with what is on them.
void AddTimeline(const Subject& subject, const KernelIndex& kernels, HtmlFile& file,
                 std::vector<std::string>& omissions);

}  // namespace klt::viewer::report
