#include "viewer_cli/report/report.h"

#include <filesystem>
#include <memory>

#include "common/base/text.h"
#include "viewer_cli/commands/reading.h"
#include "viewer_cli/io/replace_file.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer {
namespace {

struct ReportArguments : Reading {
  std::string output;
  bool force = false;
  std::string baseline;
  std::vector<std::string> matches;
  std::vector<std::string> source_folders;
  bool hides_source = false;
  std::string most_events;
};

absl::Status Check(const ReportArguments& options) {
  if (options.files.empty() || options.output.empty()) {
    return absl::InvalidArgumentError(
        "name the trace and the file to write: report FILE -o OUTPUT.html");
  }
  if (!options.matches.empty() && options.baseline.empty()) {
    return absl::InvalidArgumentError("--match needs the trace to compare with: --baseline OTHER.");
  }
  if (!options.most_events.empty() && ParseCount(options.most_events).value_or(0) == 0) {
    return absl::InvalidArgumentError("--max-events: '" + options.most_events +
                                      "' is not a number above 0.");
  }
  std::vector<std::string> inputs = options.files;
  if (!options.baseline.empty()) inputs.push_back(options.baseline);
  return CheckOutput(inputs, options.output, options.force);
}

absl::StatusOr<Diagnosed> ReadBaseline(const ReportArguments& options) {
  Reading reading = options;
  reading.files = {options.baseline};
  reading.pid.clear();  // Another run has other processes.
  // The kernel may be new, or have had another name.
  absl::StatusOr<Diagnosed> side = reading.LoadAndDiagnose(/*may_lack_kernel=*/true);
  if (side.ok()) return side;
  return absl::Status(side.status().code(), "--baseline: " + std::string(side.status().message()));
}

comparison::Capture CaptureOf(const Diagnosed& side, const ReportArguments& options) {
  comparison::Capture capture = comparison::CaptureOf(side.trace, std::nullopt);
  if (options.kernel.empty()) capture.steps = comparison::StepRunsOf(side.trace, options.range);
  if (!side.diagnosis.gpus.empty()) capture.findings = side.diagnosis.findings;
  return capture;
}

// Without folders, which mean nothing to whoever is sent the report.
std::vector<std::string> FileNames(const std::vector<std::string>& paths) {
  std::vector<std::string> names;
  names.reserve(paths.size());
  for (const std::string& path : paths) names.push_back(std::filesystem::path(path).filename());
  return names;
}

std::vector<std::string> FilterWords(const ReportArguments& options) {
  std::vector<std::string> words;
  for (const auto& [flag, value] : {std::pair("-k", options.kernel),
                                    {"--nvtx", options.range},
                                    {"--steps", options.steps},
                                    {"--pid", options.pid},
                                    {"--rank", options.rank},
                                    {"--device", options.device}}) {
    if (!value.empty()) words.insert(words.end(), {flag, value});
  }
  return words;
}

Outcome Write(const ReportArguments& options, const Diagnosed& side,
              const report::Baseline* baseline) {
  const std::vector<std::string> names = FileNames(options.files);
  std::vector<std::string> filters = FilterWords(options);
  std::vector<std::string> words = names;
  words.insert(words.end(), filters.begin(), filters.end());
  if (options.hides_source) words.emplace_back("--no-source");
  const std::string command = "kernelight report " + JoinWords(words);
  if (!options.window.empty()) filters.insert(filters.end(), {"--time", options.window});
  const Filter filter = *options.ParseFilter();
  const report::Page page = report::BuildPage(
      {.name = ListSome({names.begin(), names.end()}),
       .trace = side.trace,
       .filter = filter,
       .diagnosis = side.diagnosis,
       .filter_flags = JoinWords(filters),
       .command = command,
       .most_events = ParseCount(options.most_events).value_or(report::kDefaultMostEvents),
       .shows_source = !options.hides_source,
       .source_folders = options.source_folders,
       .baseline = baseline});
  absl::Status status =
      StreamToFile(options.output, [&](std::ostream& file) { file << page.html; });
  if (!status.ok()) return status;
  for (const std::string& omission : page.omissions) Say(omission);
  Say("wrote " + options.output + " (" + BytesText(static_cast<double>(page.html.size())) + ")");
  return 0;
}

Outcome Run(const ReportArguments& options) {
  if (absl::Status status = Check(options); !status.ok()) return status;
  Reading reading = options;
  reading.python_folders = options.source_folders;
  reading.beside_diagnosis = [](const Model& trace) { trace.owners(); };
  const absl::StatusOr<Diagnosed> side = reading.LoadAndDiagnose();
  if (!side.ok()) return side.status();
  if (options.baseline.empty()) return Write(options, *side, nullptr);

  const absl::StatusOr<Diagnosed> old = ReadBaseline(options);
  if (!old.ok()) return old.status();
  const comparison::Capture before = CaptureOf(*old, options);
  const comparison::Capture after = CaptureOf(*side, options);
  const auto matching = MatchCaptures(before, after, options.kernel, options.matches);
  if (!matching.ok()) return matching.status();
  const comparison::Comparison changes =
      Compare(before, after, *matching, comparison::kDefaultRunNoise);
  const report::Baseline baseline{FileNames({options.baseline})[0], old->trace, old->diagnosis,
                                  changes};
  return Write(options, *side, &baseline);
}

}  // namespace

Command ReportCommand() {
  const auto options = std::make_shared<ReportArguments>();
  std::vector<Flag> flags = options->FlagsWith(
      {{"-o,--output", "OUTPUT", "The HTML file to write", &options->output},
       {"-f,--force-overwrite", "", "Replace OUTPUT if it exists", &options->force},
       {"--baseline", "OTHER", "Show each value's change from this earlier trace",
        &options->baseline},
       {"--match", "OLD=NEW", "Pair these kernels, as diff does; repeatable", &options->matches},
       {"--source-dir", "DIR", "Where source files are now; repeatable", &options->source_folders},
       {"--no-source", "", "Leave source code and disassembly out of the file",
        &options->hides_source},
       {"--max-events", "N",
        "Summarise a timeline of more events than this; by default " +
            NumberText(report::kDefaultMostEvents),
        &options->most_events}});
  std::erase_if(flags, [&](const Flag& flag) { return flag.names == options->FormatFlag().names; });
  return {
      .name = "report",
      .usage = "FILE... -o OUTPUT [OPTIONS]",
      .summary = "Write one HTML file to look at and send: summary, timeline and kernels",
      .flags = flags,
      .examples = {"report app.klt -o app.html", "report new.klt --baseline old.klt -o change.html",
                   "report train.klt --nvtx step/3 -o step.html"},
      .run = [options] { return Run(*options); }};
}

}  // namespace klt::viewer
