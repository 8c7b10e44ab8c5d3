#pragma once

#include <string_view>

#include "viewer_cli/report/json.h"
#include "viewer_cli/report/kernel_index.h"
#include "viewer_cli/report/report.h"

namespace klt::viewer::report {

Json HeadingData(const Subject& subject);
Json DiagnosisData(const Subject& subject, const KernelIndex& kernels);
// Null unless kernels have the counters for it.
Json LimitsData(const Subject& subject, const KernelIndex& kernels);
Json ComparisonData(const Baseline& baseline, const KernelIndex& kernels);
Json CommentsData(const std::vector<Comment>& comments);
// Those on a whole kernel, or for an empty symbol on the whole trace.
Json CommentsData(const Trace& trace, std::string_view symbol);

}  // namespace klt::viewer::report
