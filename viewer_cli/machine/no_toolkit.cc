#include "viewer_cli/machine/machine.h"

namespace klt::viewer {
namespace {

constexpr const char* kReason =
    "this kernelight was built without the CUDA toolkit, so it only reads traces. Install CUDA "
    "13.0 or later with CUPTI, and build again.";

}  // namespace

std::vector<Finding> ExamineMachine() { return {{"build", false, kReason}}; }

absl::Status CheckForGpu() { return absl::UnimplementedError(kReason); }

absl::Status CheckMetrics(const RecordOptions&) { return absl::OkStatus(); }

absl::StatusOr<Table> ListMetrics(const MetricQuery&) { return CheckForGpu(); }

absl::StatusOr<Table> ListChips() { return CheckForGpu(); }

}  // namespace klt::viewer
