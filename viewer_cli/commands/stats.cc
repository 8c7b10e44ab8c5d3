#include <absl/strings/ascii.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <set>

#include "common/base/text.h"
#include "viewer_cli/analysis/stats/nccl_reports.h"
#include "viewer_cli/analysis/stats/nsys_ranges.h"
#include "viewer_cli/commands/job_reading.h"
#include "viewer_cli/commands/reading.h"
#include "viewer_cli/commands/report_request.h"
#include "viewer_cli/io/replace_file.h"
#include "viewer_cli/model/processes.h"
#include "viewer_cli/model/selection.h"

namespace klt::viewer {
namespace {

struct StatsArguments : Reading {
  std::vector<std::string> reports;
  bool all = false;
  std::string output;
  bool force = false;
  bool quiet = false;
  // Nsight Systems' flags, which Translate turns into ours.
  bool force_export = false;
  std::string filter_time;
  std::string time_unit;
  std::string lacking;

  bool writes_files() const { return !output.empty() && output != "-"; }
};

// Nsight Systems writes FROM/TO, in nanoseconds unless there is a unit.
std::string WindowOf(std::string text) {
  std::replace(text.begin(), text.end(), '/', ':');
  if (const size_t colon = text.find(':'); colon != std::string::npos) {
    if (absl::ascii_isdigit(text.back())) text += "ns";
    if (colon > 0 && absl::ascii_isdigit(text[colon - 1])) text.insert(colon, "ns");
  }
  return text;
}

absl::Status Translate(StatsArguments& options) {
  const auto lacks = [](const std::string& what, const std::string& instead) {
    return absl::InvalidArgumentError("Kernelight lacks Nsight Systems' " + what + ". " + instead);
  };
  if (!options.filter_time.empty()) options.window = WindowOf(options.filter_time);
  if (options.format.empty()) options.format = options.writes_files() ? "csv" : "table";
  if (options.format == "column") options.format = "table";
  if (options.format == "tsv" || options.format == "hdoc" || options.format == "htable" ||
      options.format.find_first_of(",:") != std::string::npos) {
    return lacks("--format " + options.format, "Name one of column, csv or json.");
  }
  if (options.output.starts_with('@') || options.output.find(',') != std::string::npos) {
    return lacks("--output to a command or a list", "Name one base for the files, or use a pipe.");
  }
  if (!std::set<std::string>{"", "ns", "nsec", "nanoseconds"}.contains(options.time_unit)) {
    return lacks("--timeunit " + options.time_unit, "CSV and JSON are in nanoseconds.");
  }
  if (!options.lacking.empty()) {
    return lacks("--sqlite and --report-dir", "`kernelight export --to sqlite` writes the tables.");
  }
  return absl::OkStatus();
}

absl::Status WriteFiles(const StatsArguments& options, const std::vector<ReportRequest>& requests,
                        const std::vector<Table>& tables) {
  const std::string base =
      options.output == "."
          ? std::filesystem::path(options.files.front()).replace_extension().string()
          : options.output;
  std::vector<std::string> paths;
  for (const ReportRequest& request : requests) {
    paths.push_back(base + "_" + request.Name() + "." +
                    (options.is_table() ? "txt" : options.format));
    if (std::error_code ignored; !options.force && std::filesystem::exists(paths.back(), ignored)) {
      return absl::AlreadyExistsError(paths.back() +
                                      " exists. --force-overwrite=true replaces it.");
    }
  }
  for (size_t i = 0; i < tables.size(); ++i) {
    absl::Status status = StreamToFile(paths[i], [&](std::ostream& file) {
      options.Write({tables[i]}, Terminal{.width = 160}, file);
    });
    if (!status.ok()) return status;
    if (!options.quiet) Say("wrote " + paths[i]);
  }
  return absl::OkStatus();
}

void WarnIfNamesAreNotMangled(const Trace& trace) {
  if (std::any_of(trace.kernels.begin(), trace.kernels.end(), [&](const Kernel& kernel) {
        return trace.texts[kernel.name].find('(') != std::string::npos;
      })) {
    Warn(":mangled: imported kernels have only the names that they came with.");
  }
}

ReportOptions ReportOptionsOf(const StatsArguments& options) {
  return {.folds_rows = options.is_table() && !options.all,
          .has_kernel_filter = !options.kernel.empty()};
}

// `trace` may be an outline.
Outcome Deliver(const StatsArguments& options, const std::vector<ReportRequest>& requests,
                const Model& trace, std::vector<Table> tables) {
  std::set<std::string> names;
  for (size_t i = 0; i < tables.size(); ++i) {
    Table& table = tables[i];
    // A JSON object cannot hold one key twice.
    if (!names.insert(table.name).second) table.name = requests[i].Name();
    // The terminal has the reason under the empty table.
    const std::optional<std::string> reason = requests[i].report->WhyEmpty(trace);
    if (reason && table.empty() && (!options.reports.empty() || !options.is_table())) {
      table.notes.clear();
      Warn(table.name + " is empty: " + *reason);
    } else if (table.empty() && !options.is_table() && !table.notes.empty()) {
      Warn(table.name + " is empty. " + table.notes.front());
    }
  }
  if (!options.writes_files()) return options.Print(tables);
  if (absl::Status status = WriteFiles(options, requests, tables); !status.ok()) return status;
  return 0;
}

Outcome RunOnWhole(const StatsArguments& options, std::vector<ReportRequest> requests,
                   Opened opened) {
  const absl::StatusOr<Model> trace = options.Load(std::move(opened));
  if (!trace.ok()) return trace.status();
  if (requests.empty()) {
    for (const Report* report : DefaultReports(*trace, options.is_table())) {
      requests.push_back({report});
    }
  }
  for (const ReportRequest& request : requests) {
    if (request.kernel_names == "mangled") WarnIfNamesAreNotMangled(*trace);
    if (!request.report->has_nsys_ranges) continue;
    if (const std::optional<std::string> reason = WhyRangesAreTooDeep(*trace)) {
      return absl::ResourceExhaustedError("cannot make " + request.Name() + ": " + *reason);
    }
  }
  std::vector<Table> tables(requests.size());
  ParallelFor(requests.size(), [&](size_t turn) {
    const size_t i = requests.size() - 1 - turn;  // The ranges come last, and take longest.
    tables[i] = requests[i].Run(*trace, ReportOptionsOf(options));
  });
  return Deliver(options, requests, *trace, std::move(tables));
}

bool IsReduced(const ReportRequest& request) {
  return request.report->reduction != Report::Reduction::kNone;
}

// The trees of a job's ranks are not added up, so the terminal shows those of a typical rank.
void AddTrees(const StatsArguments& options, const JobFiles& job, JobAnswers& answers,
              std::vector<ReportRequest>& requests, std::vector<Table>& tables) {
  Filter filter = *options.ParseFilter();
  filter.rank = TypicalRank(*answers.meetings());
  const auto part = std::ranges::find(job.parts(), filter.rank, &JobFiles::Part::rank);
  if (!filter.rank || part == job.parts().end()) return;
  const auto trace = Select(Model(job.Load(*part, {.rank = filter.rank})), filter);
  if (!trace.ok()) return;
  for (const Report* report : DefaultReports(*trace, /*for_terminal=*/true)) {
    if (IsReduced({report})) continue;
    requests.push_back({report});
    Table& table = tables.emplace_back(report->Run(*trace, ReportOptionsOf(options)));
    table.title += " of " + RanksText({*filter.rank});
  }
}

Outcome RunOnRanks(const StatsArguments& options, std::vector<ReportRequest> requests,
                   Opened opened) {
  const bool chooses = requests.empty() && options.is_table();
  if (requests.empty()) {
    for (const Report* report : DefaultReports(Model(), options.is_table())) {
      if (IsReduced({report})) requests.push_back({report});
    }
  }
  std::optional<JobFiles> job;
  if (chooses) {
    for (const char* name : {"cuda_other_sum", "nccl_sum", "step_sum", "rank_sum"}) {
      requests.push_back({FindReport(name)});
    }
    if (const JobFiles* files = std::get_if<JobFiles>(&opened)) job = *files;
  }
  absl::StatusOr<JobAnswers> answers = options.Ask(std::move(opened), {requests});
  if (!answers.ok()) return answers.status();
  std::erase_if(requests, [&](const ReportRequest& request) {
    return chooses && &request != &requests.back() && !answers->IsDefault(*request.report);
  });
  std::vector<Table> tables;
  tables.reserve(requests.size());
  for (const ReportRequest& request : requests) {
    tables.push_back(answers->TableOf(request, ReportOptionsOf(options)));
  }
  if (job) AddTrees(options, *job, *answers, requests, tables);
  return Deliver(options, requests, answers->outline(), std::move(tables));
}

Outcome Run(StatsArguments options) {
  if (absl::Status status = Translate(options); !status.ok()) return status;
  std::vector<ReportRequest> requests;
  const std::string wanted = Join(options.reports, ",");
  for (const std::string_view text : SplitList(wanted, ", ")) {
    const absl::StatusOr<ReportRequest> request = ReportRequest::Parse(text);
    if (!request.ok()) return request.status();
    requests.push_back(*request);
  }
  // The kernel summary alone spares the time and memory of the calls.
  options.needs_calls =
      requests.size() != 1 || requests.front().report->name != "cuda_gpu_kern_sum";
  options.needs_steps = std::ranges::any_of(requests, [](const ReportRequest& request) {
    return request.report->name.starts_with("step_") || request.report->name.starts_with("nccl_");
  });
  options.needs_sampled_counters = false;
  absl::StatusOr<Opened> opened = options.Open();
  if (!opened.ok()) return opened.status();
  // Summaries have each report only in its plain form.
  const bool are_reduced = std::ranges::all_of(requests, [&](const ReportRequest& request) {
    return IsReduced(request) &&
           (request.kernel_names.empty() || std::holds_alternative<JobFiles>(*opened));
  });
  const auto run = are_reduced && !std::holds_alternative<Trace>(*opened) ? RunOnRanks : RunOnWhole;
  return run(options, std::move(requests), *std::move(opened));
}

std::vector<Flag> FlagsOf(StatsArguments& options) {
  std::vector<Flag> flags = options.FlagsWith(
      {{"-r,--report", "A,B",
        "Which reports; add :base or :mangled for other kernel names, :operators to merge the "
        "calls "
        "of each PyTorch operator, or :layers to show each layer of a model: " +
            Join(ReportNames(), ", "),
        &options.reports},
       {"--all", "", "Show every row of the trees, operators, threads and ranks", &options.all},
       {"-o,--output", "BASE",
        "Write each report to BASE_REPORT.csv, or .json or .txt; . is the trace's own name",
        &options.output},
       {"--force-overwrite", "", "Replace those files if they exist", &options.force},
       {"-q,--quiet", "", "Do not name the files written", &options.quiet}});
  for (Flag& flag : flags) {
    if (flag.names == "--nvtx") flag.names = "--nvtx,--filter-nvtx";
    if (flag.names == "--format") {
      flag = {"-f,--format", "FORMAT", "table or column (the default), csv or json", flag.target};
    }
  }
  flags.insert(flags.end(),
               {{"--filter-time", "FROM/TO", "--time as in nsys: nanoseconds by default",
                 &options.filter_time},
                {"--force-export", "", "As in nsys, with no effect: nothing is cached",
                 &options.force_export},
                {"--timeunit", "ns", "As in nsys, but only nanoseconds", &options.time_unit},
                {"--sqlite,--report-dir", "X", "Only in nsys", &options.lacking}});
  return flags;
}

}  // namespace

Command StatsCommand() {
  const auto options = std::make_shared<StatsArguments>();
  options->format.clear();  // Its default depends on -o.
  return {.name = "stats",
          .usage = "FILE... [OPTIONS]",
          .summary = "Sum up kernels, copies, calls, ranges, steps and Python lines",
          .flags = FlagsOf(*options),
          .examples = {"stats app.klt", "stats app.klt -r cuda_gpu_kern_sum:base -f csv",
                       "stats app.klt --nvtx step/3 -r nvtx_tree --all",
                       "stats train.klt --steps 10:20 -r python_tree,module_tree"},
          .run = [options] { return Run(*options); }};
}

}  // namespace klt::viewer
