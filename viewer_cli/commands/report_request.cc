#include "viewer_cli/commands/report_request.h"

#include <algorithm>
#include <array>
#include <map>

#include "common/base/kernel_name.h"
#include "common/base/text.h"

namespace klt::viewer {
namespace {

absl::Status NoSuchReport(const std::string& name) {
  constexpr auto kOnlyInNsightSystems = std::to_array<std::string_view>(
      {"cuda_api_gpu_sum", "cuda_gpu_kern_gb_sum", "cuda_kern_exec_trace", "nvtx_pushpop_sum",
       "nvtx_pushpop_trace", "nvtx_startend_sum", "nvtx_gpu_proj_trace", "osrt_sum", "um_sum"});
  const bool is_theirs = std::find(kOnlyInNsightSystems.begin(), kOnlyInNsightSystems.end(),
                                   name) != kOnlyInNsightSystems.end();
  return absl::InvalidArgumentError(
      (is_theirs ? "Kernelight lacks Nsight Systems' report '" : "there is no report '") + name +
      "'. The reports are: " + Join(ReportNames(), ", ") + ".");
}

void UseBaseNames(Trace& trace) {
  std::map<std::string, uint32_t> texts;
  for (Kernel& kernel : trace.kernels) {
    if (kernel.whole_graph != 0) continue;
    const auto [text, is_new] =
        texts.try_emplace(FunctionName(trace.texts[kernel.name]), trace.texts.size());
    if (is_new) trace.texts.push_back(text->first);
    kernel.name = text->second;
  }
}

}  // namespace

std::vector<std::string> ReportNames() {
  std::vector<std::string> names;
  for (const Report& report : Reports()) names.emplace_back(report.name);
  return names;
}

absl::StatusOr<ReportRequest> ReportRequest::Parse(std::string_view text) {
  const std::string name(text.substr(0, text.find(':')));
  ReportRequest request{FindReport(name)};
  if (request.report == nullptr) return NoSuchReport(name);
  for (const std::string_view argument : SplitList(text.substr(name.size()), ":")) {
    const bool names_kernels = request.report->names_kernels;
    if (names_kernels && (argument == "base" || argument == "mangled")) {
      request.kernel_names = argument;
    } else if (request.report->has_nsys_ranges && argument == "operators") {
      request.merges_operators = true;
    } else if (request.report->analyze == ModuleTree && argument == "layers") {
      request.keeps_layers_apart = true;
    } else {
      std::vector<std::string> taken;
      if (request.report->analyze == ModuleTree) taken = {":layers"};
      if (names_kernels) taken = {":base", ":mangled"};
      if (request.report->has_nsys_ranges) taken.emplace_back(":operators");
      return absl::InvalidArgumentError(
          "Kernelight lacks the argument :" + std::string(argument) + " of " + name + ". " +
          (argument == "nvtx-name"
               ? "nvtx_kern_sum lists kernels by range."
               : "It takes " + (taken.empty() ? "none" : Join(taken, " or ")) + "."));
    }
  }
  return request;
}

std::string ReportRequest::Name() const {
  return std::string(report->name) + (kernel_names.empty() ? "" : "_" + kernel_names) +
         (merges_operators ? "_operators" : "") + (keeps_layers_apart ? "_layers" : "");
}

Table ReportRequest::Analyze(const Model& trace, ReportOptions options) const {
  options.merges_operators = merges_operators;
  options.keeps_layers_apart = keeps_layers_apart;
  if (kernel_names.empty()) return report->analyze(trace, options);
  // The names decide which kernels share a row.
  const auto renamed = std::make_shared<Model>(trace);
  if (kernel_names == "base") UseBaseNames(*renamed);
  Table table = report->analyze(*renamed, options);
  if (table.stream) {
    table.stream = [renamed, stream = table.stream](const RowVisitor& visit) { stream(visit); };
  }
  for (Column& column : table.columns) {
    if (column.kind == Kind::kSignature) column.kind = Kind::kName;  // Which is not demangled.
  }
  return table;
}

}  // namespace klt::viewer
