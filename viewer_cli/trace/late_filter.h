// Filtering for a trace that had to be loaded whole.
#pragma once

#include <absl/status/status.h>

#include "viewer_cli/trace/filter.h"

namespace klt::viewer {

bool KeepsAll(const Filter& filter);

// Does all that the loader and FinishFiltering would have. A group stays if all of its work does,
// or if -k names it. Samples stay from the first event that is kept to the last.
absl::Status FilterLate(const Filter& filter, Trace& trace);

}  // namespace klt::viewer
