// Once the program has ended: making one trace of its parts, and judging it.
#pragma once

#include <absl/status/statusor.h>

#include <vector>

#include "common/options/record_options.h"
#include "common/run/output_report.h"
#include "viewer_cli/launcher/run_output.h"

namespace klt::viewer {

// Joins the parts, says what is wrong with the recording, and sums it up. Returns whether it has
// what was asked for. `reports` are those of the run's agents.
absl::StatusOr<bool> ConcludeRun(const RecordCommand& command, const RunOutput& output,
                                 const std::vector<OutputReport>& reports);

}  // namespace klt::viewer
