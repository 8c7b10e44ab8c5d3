#include <memory>

#include "viewer_cli/commands/reading.h"
#include "viewer_cli/commands/summary_file.h"
#include "viewer_cli/io/replace_file.h"

namespace klt::viewer {
namespace {

struct SummarizeArguments : Reading {
  std::string output;
  bool force = false;
};

Outcome Run(const SummarizeArguments& options) {
  if (options.files.empty() || !options.output.ends_with(kSummaryEnding)) {
    return absl::InvalidArgumentError(
        "name the traces and the summary to write: summarize FILE -o SUMMARY.kls");
  }
  absl::Status status = CheckOutput(options.files, options.output, options.force);
  if (!status.ok()) return status;
  Questions questions{.diagnoses = true};
  for (const Report& report : Reports()) {
    if (report.reduction != Report::Reduction::kNone) questions.reports.push_back({&report});
  }
  absl::StatusOr<Opened> opened = options.Open();
  if (!opened.ok()) return opened.status();
  std::string bytes;
  status = options.Ask(*std::move(opened), questions,
                       [&](RankAnswers answers) { bytes += EncodeSummary(answers); });
  if (status.ok()) status = StreamToFile(options.output, [&](std::ostream& out) { out << bytes; });
  if (!status.ok()) return status;
  return 0;
}

}  // namespace

Command SummarizeCommand() {
  const auto options = std::make_shared<SummarizeArguments>();
  std::vector<Flag> flags = options->FlagsWith(
      {{"-o,--output", "FILE", "The summary to write, whose name ends in .kls", &options->output},
       {"-f,--force-overwrite", "", "Replace it if it exists", &options->force}});
  // Each file has a time axis of its own.
  std::erase_if(
      flags, [](const Flag& flag) { return flag.names == "--format" || flag.names == "--time"; });
  return {.name = "summarize",
          .usage = "FILE... -o SUMMARY.kls [OPTIONS]",
          .summary = "Reduce some ranks where their traces are, for stats and diagnose to join",
          .flags = flags,
          .examples = {"summarize host3/ -o host3.kls"},
          .run = [options] { return Run(*options); }};
}

}  // namespace klt::viewer
