#include "viewer_cli/analysis/stats/reports.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include <algorithm>

#include "viewer_cli/analysis/limits/limit_tables.h"
#include "viewer_cli/analysis/stats/launch_sites.h"
#include "viewer_cli/analysis/stats/nccl_reports.h"
#include "viewer_cli/analysis/stats/skew.h"
#include "viewer_cli/model/call_stacks.h"
#include "viewer_cli/model/python_lines.h"
#include "viewer_cli/model/slices.h"
#include "viewer_cli/model/triton.h"

namespace klt::viewer {
namespace {

template <Table (*kAnalyze)(const Model&)>
Table Plain(const Model& trace, const ReportOptions&) {
  return kAnalyze(trace);
}

Report Explaining(Report report) {
  report.explains_itself = true;
  return report;
}

Report Reduced(Report report, Report::Reduction reduction = Report::Reduction::kValues) {
  report.reduction = reduction;
  return report;
}

template <Table (*kCompare)(const SharedMeetings&, const ReportOptions&)>
Report OfRanks(std::string_view name, std::string_view title) {
  const auto analyze = [](const Model& trace, const ReportOptions& options) {
    return kCompare(std::make_shared<ranks::Meetings>(ranks::FindMembers(trace)), options);
  };
  return {.name = name,
          .title = title,
          .analyze = analyze,
          .needs = {Content::kGpuWork},
          .explains_itself = true,
          .reduction = Report::Reduction::kMeetings,
          .compare_ranks = kCompare};
}

}  // namespace

void KeepFirstRows(const ReportOptions& options, Table& table) {
  constexpr size_t kTerminalRows = 40;
  if (!options.folds_rows || table.rows.size() <= kTerminalRows) return;
  table.notes.push_back(absl::StrCat("--all shows ", table.rows.size() - kTerminalRows, " more."));
  table.rows.resize(kTerminalRows);
}

Table Report::Run(const Model& trace, const ReportOptions& options) const {
  return Complete(analyze(trace, options), trace);
}

Table Report::Complete(Table table, const Model& trace) const {
  table.name = name;
  table.title = std::string(title) + " (" + table.name + ")";
  PointOutSkew(table);
  if (table.empty()) {
    if (!explains_itself) table.notes.clear();
    if (std::optional<std::string> reason = WhyEmpty(trace)) {
      reason->front() = absl::ascii_toupper(reason->front());
      table.notes = {*reason};
    }
  }
  return table;
}

std::optional<std::string> Report::WhyEmpty(const Model& trace) const {
  for (const Content content : needs) {
    if (std::optional<std::string> reason = WhyLeftOut(trace, content)) return reason;
  }
  return std::nullopt;
}

std::span<const Report> Reports() {
  using enum Content;
  constexpr bool kNamesKernels = true;
  constexpr bool kHasNsysRanges = true;
  static const std::vector<Report> reports = {
      Reduced(
          Explaining({"cuda_gpu_kern_sum", "Kernels", KernelSummary, {kGpuWork}, kNamesKernels})),
      Reduced({"cuda_gpu_mem_time_sum",
               "Copies and memsets, by time",
               TransferTimeSummary,
               {kGpuWork}}),
      Reduced({"cuda_gpu_mem_size_sum",
               "Copies and memsets, by size",
               TransferSizeSummary,
               {kGpuWork}}),
      Reduced({"cuda_api_sum", "CUDA calls", CallSummary, {kCalls}}),
      Reduced({"nvtx_sum", "NVTX ranges, flat", RangeSummary, {kRanges}}),
      {"nvtx_tree", "NVTX ranges", RangeTree, {kRanges}},
      {"cuda_memory_usage", "Memory use", Plain<MemoryUsage>, {kAllocations}},
      {"cuda_launch_site_sum", "Where GPU work was launched", Plain<LaunchSiteSummary>, {kStacks}},
      Reduced({"cuda_gpu_sum", "All GPU work", GpuSummary, {kGpuWork}, kNamesKernels}),
      {"cuda_gpu_trace", "GPU work in order", Plain<GpuTrace>, {kGpuWork}, kNamesKernels},
      {"cuda_api_trace", "CUDA calls in order", Plain<CallTrace>, {kCalls}},
      {"cuda_kern_exec_sum",
       "From launch to the kernel's end",
       Plain<LaunchLatencySummary>,
       {kCalls},
       kNamesKernels},
      {"nvtx_gpu_proj_sum",
       "NVTX ranges on the GPU",
       RangeProjectionSummary,
       {kRanges, kCalls},
       !kNamesKernels,
       kHasNsysRanges},
      {"nvtx_kern_sum",
       "Kernels by NVTX range",
       RangeKernelSummary,
       {kCalls},
       kNamesKernels,
       kHasNsysRanges},
      Reduced({"cuda_other_sum",
               "Migrations, host functions and other work",
               SliceSummary,
               {kGpuWork}}),
      Reduced(Explaining({"step_sum", "Steps", Plain<StepSummary>, {}}), Report::Reduction::kRows),
      Explaining({"step_trace", "Steps in order", Plain<StepTrace>, {}}),
      {"python_tree", "GPU time by Python line", PythonTree, {kPythonStacks}},
      Explaining({"module_tree", "GPU time by module", ModuleTree, {kPythonStacks}}),
      Explaining({"operator_sum", "Operators of PyTorch", OperatorSummary, {kRanges, kCalls}}),
      Explaining({"thread_sum", "What threads did", ThreadSummary, {}}),
      Explaining({"triton_sum", "Triton kernels", TritonSummary, {kPythonStacks}, kNamesKernels}),
      Explaining({"limit_sum", "A step against the hardware's limits", Plain<LimitSummary>, {}}),
      Explaining({"limit_kern_sum",
                  "Kernels against the hardware's limits",
                  KernelLimits,
                  {},
                  kNamesKernels}),
      Explaining({"limit_module_sum", "Modules against the hardware's limits", ModuleLimits, {}}),
      OfRanks<NcclSummary>("nccl_sum", "Collectives"),
      OfRanks<NcclTrace>("nccl_trace", "Collectives in order"),
      OfRanks<RankSummary>("rank_sum", "Ranks"),
  };
  return reports;
}

const Report* FindReport(std::string_view name) {
  for (const Report& report : Reports()) {
    if (report.name == name) return &report;
  }
  return nullptr;
}

std::vector<const Report*> DefaultReports(const Model& trace, bool for_terminal) {
  std::vector<const Report*> reports = {
      FindReport("cuda_gpu_kern_sum"), FindReport("cuda_gpu_mem_time_sum"),
      FindReport("cuda_gpu_mem_size_sum"), FindReport("cuda_api_sum"), FindReport("nvtx_sum")};
  if (!for_terminal) return reports;
  // The flat summary counts nested ranges twice, and has a row for each call of an operator.
  reports.back() = FindReport("nvtx_tree");
  // Migrations stand among the copies already.
  if (std::any_of(trace.slices.begin(), trace.slices.end(), [&](const Slice& slice) {
        return !IsMigration(trace, slice) && IsOtherWork(trace, slice);
      })) {
    reports.push_back(FindReport("cuda_other_sum"));
  }
  if (std::ranges::count(FindCommunicationKernels(trace), true) > 0)
    reports.push_back(FindReport("nccl_sum"));
  if (!trace.allocations.empty()) reports.push_back(FindReport("cuda_memory_usage"));
  if (HasCallStacks(trace)) reports.push_back(FindReport("cuda_launch_site_sum"));
  if (trace.python_frames.size() > 1) {
    reports.insert(reports.end(), {FindReport("step_sum"), FindReport("python_tree")});
    if (HasModules(trace)) reports.push_back(FindReport("module_tree"));
    if (TritonLaunches(trace).has_configs()) reports.push_back(FindReport("triton_sum"));
  }
  return reports;
}

std::vector<Table> DefaultTerminalReports(const Model& trace) {
  const std::vector<const Report*> reports = DefaultReports(trace, /*for_terminal=*/true);
  std::vector<Table> tables(reports.size());
  ParallelFor(reports.size(), [&](size_t turn) {
    const size_t i = reports.size() - 1 - turn;  // The tree of ranges takes longest.
    tables[i] = reports[i]->Run(trace, {.folds_rows = true});
  });
  return tables;
}

}  // namespace klt::viewer
