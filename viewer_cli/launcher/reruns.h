// Application replay: one run of the program for each counter pass, and a last one for true times.
#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "common/run/output_report.h"
#include "viewer_cli/launcher/program.h"
#include "viewer_cli/launcher/run_output.h"

namespace klt::viewer {

struct RerunMessages {
  std::function<void(const std::string&)> progress;
  std::function<void(const std::string&)> warning;
};

// Leaves the part files of the latest run in `output` and its reports in `inbox`, and returns how
// that run ended.
absl::StatusOr<ProgramEnd> RunOnceForEachPass(const std::vector<std::string>& command,
                                              std::map<std::string, std::string> variables,
                                              const RunOutput& output,
                                              const OutputReportInbox& inbox,
                                              const RerunMessages& say);

}  // namespace klt::viewer
