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
    if (!names_kernels || (argument != "base" && argument != "mangled")) {
      return absl::InvalidArgumentError(
          "Kernelight lacks the argument :" + std::string(argument) + " of " + name + ". " +
          (argument == "nvtx-name" ? "nvtx_kern_sum lists kernels by range."
           : names_kernels         ? "It takes :base or :mangled."
                                   : "It takes none."));
    }
    request.kernel_names = argument;
  }
  return request;
}

std::string ReportRequest::Name() const {
  return std::string(report->name) + (kernel_names.empty() ? "" : "_" + kernel_names);
}

Table ReportRequest::Run(Trace& trace, const ReportOptions& options) const {
  if (kernel_names.empty()) return report->Run(trace, options);
  const std::vector<Kernel> kernels = trace.kernels;
  const size_t texts = trace.texts.size();
  if (kernel_names == "base") UseBaseNames(trace);
  Table table = report->Run(trace, options);
  trace.kernels = kernels;
  trace.texts.resize(texts);
  for (Column& column : table.columns) {
    if (column.kind == Kind::kSignature) column.kind = Kind::kName;  // Which is not demangled.
  }
  return table;
}

}  // namespace klt::viewer
