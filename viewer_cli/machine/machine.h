// What this machine can record. machine.cc asks the driver and CUPTI; a viewer that was built
// without the CUDA toolkit has no_toolkit.cc instead.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "common/options/record_options.h"
#include "viewer_cli/table/table.h"

namespace klt::viewer {

struct Finding {
  std::string subject{};
  bool is_fine = false;
  std::string detail{};  // What was found, or the cause and the fix.
};

// Driver, GPUs, CUPTI, tracing and counters, as far as each allows the next.
std::vector<Finding> ExamineMachine();

// Fails with the cause if no GPU can be used.
absl::Status CheckForGpu();

// Fails for a metric that none of this machine's GPUs has. Passes if they cannot be asked.
absl::Status CheckMetrics(const RecordOptions& options);

struct MetricQuery {
  std::string chip{};  // Empty for that of the first GPU.
  std::string set{};
  std::vector<std::string> words{};
};
absl::StatusOr<Table> ListMetrics(const MetricQuery& query);
absl::StatusOr<Table> ListChips();

}  // namespace klt::viewer
