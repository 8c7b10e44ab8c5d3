#include <algorithm>
#include <memory>

#include "proto/text.h"
#include "viewer_cli/analysis/reports.h"
#include "viewer_cli/commands/reading.h"

namespace klt::viewer {
namespace {

struct Options : Reading {
  std::vector<std::string> reports;
};

std::vector<std::string> ReportNames(bool defaults_only = false) {
  std::vector<std::string> names;
  for (const Report& report : Reports()) {
    if (report.is_default || !defaults_only) names.emplace_back(report.name);
  }
  return names;
}

Outcome Run(const Options& options) {
  const std::string wanted =
      Join(options.reports.empty() ? ReportNames(/*defaults_only=*/true) : options.reports, ",");
  std::vector<const Report*> reports;
  for (const std::string_view name : SplitList(wanted, ", ")) {
    const auto found = std::find_if(Reports().begin(), Reports().end(),
                                    [&](const Report& report) { return report.name == name; });
    if (found == Reports().end()) {
      return absl::InvalidArgumentError("there is no report '" + std::string(name) +
                                        "'. The reports are: " + Join(ReportNames(), ", ") + ".");
    }
    reports.push_back(&*found);
  }
  const absl::StatusOr<Trace> trace = options.Load();
  if (!trace.ok()) return trace.status();
  std::vector<Table> tables;
  tables.reserve(reports.size());
  for (const Report* report : reports) tables.push_back(report->Run(*trace));
  return options.Print(tables);
}

}  // namespace

Command StatsCommand() {
  const auto options = std::make_shared<Options>();
  return {.name = "stats",
          .usage = "FILE... [OPTIONS]",
          .summary = "Sum up kernels, copies, CUDA calls and NVTX ranges",
          .flags = options->FlagsWith(
              {{"-r,--report", "A,B",
                "Which reports; the first five by default: " + Join(ReportNames(), ", "),
                &options->reports}}),
          .examples = {"stats app.klt", "stats app.klt -r cuda_gpu_kern_sum --format csv",
                       "stats app.klt --nvtx step/3"},
          .run = [options] { return Run(*options); }};
}

}  // namespace klt::viewer
