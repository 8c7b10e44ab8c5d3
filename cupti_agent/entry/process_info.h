#pragma once

#include "common/options/record_options.h"
#include "proto/events.h"

namespace klt::agent {

// This process, as its trace describes it. The recording starts now.
ProcessInfo DescribeThisProcess(const RecordOptions& options);

}  // namespace klt::agent
