// A report as `stats -r` names it, with Nsight Systems' arguments: cuda_gpu_kern_sum:base.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>
#include <vector>

#include "viewer_cli/analysis/stats/reports.h"

namespace klt::viewer {

std::vector<std::string> ReportNames();

struct ReportRequest {
  const Report* report = nullptr;
  std::string kernel_names{};  // Empty, "base" or "mangled".
  bool merges_operators = false;
  bool keeps_layers_apart = false;

  static absl::StatusOr<ReportRequest> Parse(std::string_view text);

  // "cuda_gpu_kern_sum_base", for a file or a JSON key.
  std::string Name() const;
  Table Run(const Model& trace, const ReportOptions& options) const {
    return report->Complete(Analyze(trace, options), trace);
  }
  Table Analyze(const Model& trace, ReportOptions options) const;
};

}  // namespace klt::viewer
