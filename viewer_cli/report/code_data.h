// The flame graphs, and the source lines that they and the findings name.
#pragma once

#include "viewer_cli/analysis/flame/flame.h"
#include "viewer_cli/report/html_file.h"
#include "viewer_cli/report/json.h"
#include "viewer_cli/report/kernel_index.h"
#include "viewer_cli/report/report.h"

namespace klt::viewer::report {

// Adds the part "code". Returns the lines in it that a link may lead to, by file.
Json AddCode(const Subject& subject, Flames flames, const KernelIndex& kernels, HtmlFile& file);

}  // namespace klt::viewer::report
