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
      {"cuda_gpu_sum", "All GPU work", GpuSummary, false},
      {"cuda_gpu_trace", "GPU work in order", GpuTrace, false},
      {"cuda_api_trace", "CUDA calls in order", CallTrace, false},
      {"cuda_kern_exec_sum", "From launch to the kernel's end", LaunchLatencySummary, false},
      {"nvtx_gpu_proj_sum", "NVTX ranges on the GPU", RangeProjectionSummary, false},
      {"nvtx_kern_sum", "Kernels by NVTX range", RangeKernelSummary, false},
  });
  return kReports;
}

std::vector<Table> DefaultTerminalReports(const Trace& trace) {
  std::vector<Table> tables;
  for (const Report& report : Reports()) {
    if (report.is_default) tables.push_back(report.Run(trace));
  }
  return tables;
}

}  // namespace klt::viewer
