#pragma once

#include "viewer_cli/model/model.h"
#include "viewer_cli/table/table.h"

namespace klt::viewer {

// Every event in order of its start, untimed ones last. Durations are wall time.
Table EventTable(const Model& trace);

}  // namespace klt::viewer
