#include "viewer_cli/analysis/reports.h"

#include <array>

namespace klt::viewer {

Table Report::Run(const Trace& trace) const {
  Table table = analyze(trace);
  table.name = name;
  table.title = std::string(title) + " (" + table.name + ")";
  return table;
}

std::span<const Report> Reports() {
  static constexpr auto kReports = std::to_array<Report>({
      {"cuda_gpu_kern_sum", "Kernels", KernelSummary},
      {"cuda_gpu_mem_time_sum", "Copies and memsets, by time", TransferTimeSummary},
      {"cuda_gpu_mem_size_sum", "Copies and memsets, by size", TransferSizeSummary},
      {"cuda_api_sum", "CUDA calls", CallSummary},
      {"nvtx_sum", "NVTX ranges", RangeSummary},
  });
  return kReports;
}

}  // namespace klt::viewer
