#pragma once

#include "proto/events.h"
#include "proto/record_options.h"

namespace klt::agent {

// This process, as its trace describes it. The recording starts now.
ProcessInfo DescribeThisProcess(const RecordOptions& options);

}  // namespace klt::agent
