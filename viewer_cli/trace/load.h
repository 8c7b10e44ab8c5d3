#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <variant>
#include <vector>

#include "viewer_cli/trace/filter.h"
#include "viewer_cli/trace/job_files.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

// Reads any number of files as one trace, on all cores. It may leave out the processes, GPUs and
// times that the filter does not keep, but has all kernels and ranges of the rest.
absl::StatusOr<Trace> LoadTrace(const std::vector<std::string>& paths, const Filter& filter = {});

// The same, unless the files hold several ranks: those are left to be loaded one at a time.
absl::StatusOr<std::variant<Trace, JobFiles>> LoadTraceOrIndexJob(
    const std::vector<std::string>& paths, const Filter& filter);

// The processes with their devices, counts and losses, but no events and no names of events: for
// files of any size.
absl::StatusOr<Trace> LoadOutline(const std::vector<std::string>& paths);

// About how much memory LoadTrace needs for names, launch shapes and call stacks.
uint64_t DefinitionBytes(const std::vector<std::string>& paths);

}  // namespace klt::viewer
