// The answers of some ranks as a file, which `summarize` writes where their traces are. Only the
// release that wrote one reads it.
#pragma once

#include <absl/status/status.h>

#include <functional>
#include <string>

#include "viewer_cli/commands/job_reading.h"

namespace klt::viewer {

inline constexpr std::string_view kSummaryEnding = ".kls";

// A file is these, one after the other.
std::string EncodeSummary(RankAnswers& answers);

// DataLoss if it is cut or damaged. What came before that has been passed on.
absl::Status ReadSummaries(const std::string& path, const std::function<void(RankAnswers)>& take);

}  // namespace klt::viewer
