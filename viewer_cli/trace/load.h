#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "viewer_cli/trace/filter.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

// Adds what it makes of the samples to `kept`, which is the part of `whole` that passes the filter.
// They may be one object.
using SampleReader = void (*)(const Trace& whole, const Filter& filter, Trace& kept);

// Reads any number of files as one trace. The filter's kernel pattern must be valid.
absl::StatusOr<Trace> LoadTrace(const std::vector<std::string>& paths, const Filter& filter = {},
                                SampleReader read_samples = nullptr);

// The processes with their devices, counts and losses, but no events and no names of events: for
// files of any size.
absl::StatusOr<Trace> LoadOutline(const std::vector<std::string>& paths);

// About how much memory LoadTrace needs for names, launch shapes and call stacks.
uint64_t DefinitionBytes(const std::vector<std::string>& paths);

}  // namespace klt::viewer
