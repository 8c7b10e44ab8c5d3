#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <unistd.h>

#include <cmath>
#include <iostream>
#include <memory>

#include "common/base/text.h"
#include "viewer_cli/commands/reading.h"
#include "viewer_cli/render/comparison_formats.h"

namespace klt::viewer {
namespace {

using comparison::Capture;

struct DiffArguments : Reading {
  std::string baseline;
  std::vector<std::string> matches;
  std::string limit;
  std::string noise;
  std::string warmup;
  bool shows_all = false;
};

struct Settings {
  std::optional<double> limit_percent;
  std::optional<double> noise_percent;
  std::optional<uint64_t> warmup;
};

// A fraction needs its % sign: 0.05 could mean 5% or 0.05%.
absl::Status ParsePercent(const std::string& flag, const std::string& text,
                          std::optional<double>& percent) {
  if (text.empty()) return absl::OkStatus();
  absl::string_view digits = text;
  double value = 0;
  const bool has_sign = absl::ConsumeSuffix(&digits, "%");
  if (!absl::SimpleAtod(digits, &value) || !std::isfinite(value) || value < 0 ||
      (!has_sign && value > 0 && value < 1)) {
    return absl::InvalidArgumentError(flag + ": '" + text + "' is not a percentage, such as 5%.");
  }
  percent = value;
  return absl::OkStatus();
}

absl::StatusOr<Settings> ParseSettings(const DiffArguments& options) {
  if (options.files.size() != (options.baseline.empty() ? 2 : 1)) {
    return absl::InvalidArgumentError(
        "name two traces, before and after, or one with --baseline KERNEL. `cat` joins the files "
        "of one side.");
  }
  if (!options.baseline.empty() && !options.matches.empty()) {
    return absl::InvalidArgumentError(
        "--match is for two traces. With --baseline, -k picks the others.");
  }
  if (options.format != "markdown" && !options.Check().ok()) {
    return absl::InvalidArgumentError("--format: '" + options.format +
                                      "' is not table, csv, json or markdown.");
  }
  Settings settings{{}, {}, ParseCount(options.warmup)};
  absl::Status status = ParsePercent("--fail-above", options.limit, settings.limit_percent);
  status.Update(ParsePercent("--noise", options.noise, settings.noise_percent));
  if (!options.warmup.empty() && !settings.warmup) {
    status.Update(
        absl::InvalidArgumentError("--warmup: '" + options.warmup + "' is not a number."));
  }
  if (!status.ok()) return status;
  return settings;
}

// -k is left to the matching, since a side may lack the kernel.
absl::StatusOr<Capture> Read(const DiffArguments& options, const std::string& file,
                             const Settings& settings) {
  Reading reading = options;
  reading.files = {file};
  reading.format = "table";
  reading.kernel.clear();
  Capture capture;
  reading.beside_diagnosis = [&](const Model& trace) {
    capture = comparison::CaptureOf(trace, settings.warmup);
  };
  absl::StatusOr<Diagnosed> read = reading.LoadAndDiagnose();
  if (!read.ok()) {
    const std::string message(read.status().message());
    const bool is_clear =
        absl::IsInvalidArgument(read.status()) || message.find(file) != message.npos;
    return absl::Status(read.status().code(), is_clear ? message : file + ": " + message);
  }
  if (options.kernel.empty()) capture.steps = comparison::StepRunsOf(read->trace, options.range);
  if (!read->diagnosis.gpus.empty()) capture.findings = std::move(read->diagnosis.findings);
  return capture;
}

void Write(const ComparisonPage& page, const DiffArguments& options) {
  if (options.is_table()) return DrawComparison(page, Terminal::Of(STDOUT_FILENO), std::cout);
  if (options.format == "markdown") {
    WriteComparisonMarkdown(page, std::cout);
  } else if (options.format == "json") {
    WriteComparisonJson(page, std::cout);
  } else {
    WriteComparisonCsv(page, std::cout);
    for (const comparison::Warning& warning : page.comparison.warnings) Warn(warning.message);
  }
  if (page.gate)
    Say(GateText(*page.gate));  // For the log of a job that sends the output elsewhere.
}

Outcome Compare(const DiffArguments& options, const Settings& settings) {
  std::vector<Capture> sides;
  for (const std::string& file : options.files) {
    absl::StatusOr<Capture> capture = Read(options, file, settings);
    if (!capture.ok()) return capture.status();
    sides.push_back(*std::move(capture));
  }
  const absl::StatusOr<comparison::Matching> matching =
      options.baseline.empty()
          ? MatchCaptures(sides.front(), sides.back(), options.kernel, options.matches)
          : MatchWithBaseline(sides.front(), options.baseline, options.kernel);
  if (settings.limit_percent && absl::IsNotFound(matching.status())) {
    Say(GateText({*settings.limit_percent, {std::string(matching.status().message())}}));
    return kExitGateFailed;
  }
  if (!matching.ok()) return matching.status();
  if (!settings.limit_percent && matching->matches.empty() && matching->only_before.empty() &&
      matching->only_after.empty()) {
    return absl::NotFoundError(
        "neither trace has a kernel that passes the filters. `kernelight stats` lists them.");
  }
  const comparison::Comparison result = Compare(
      sides.front(), sides.back(), *matching,
      settings.noise_percent ? *settings.noise_percent / 100 : comparison::kDefaultRunNoise);
  ComparisonPage page{.comparison = result, .shows_all = options.shows_all};
  if (settings.limit_percent) page.gate = GateOf(result, *settings.limit_percent);
  Write(page, options);
  return page.gate && !page.gate->failures.empty() ? kExitGateFailed : 0;
}

std::vector<Flag> FlagsOf(DiffArguments& options) {
  std::vector<Flag> flags = options.FlagsWith(
      {{"--baseline", "KERNEL", "Compare the other kernels of one trace with this one",
        &options.baseline},
       {"--match", "OLD=NEW", "Pair these kernels; repeatable", &options.matches},
       {"--fail-above", "N%",
        "Exit with 3 if the step or a kernel is slower by more than this and beyond noise, or if "
        "there is nothing to judge",
        &options.limit},
       {"--noise", "N%", "The standard deviation of a change between equal runs; by default 1%",
        &options.noise},
       {"--warmup", "N", "Leave out each kernel's first N launches; by default 1 of 4 or more",
        &options.warmup},
       {"--all", "", "Every kernel and every counter", &options.shows_all}});
  for (Flag& flag : flags) {
    if (flag.names == "FILE") flag.help = "The traces before and after";
    if (flag.names == "--format") flag.help = "table (the default), csv, json or markdown";
  }
  return flags;
}

}  // namespace

Command DiffCommand() {
  const auto options = std::make_shared<DiffArguments>();
  return {.name = "diff",
          .usage = "BEFORE AFTER [OPTIONS], or FILE --baseline KERNEL [OPTIONS]",
          .summary = "Compare steps and kernels before and after a change, or gate on it",
          .flags = FlagsOf(*options),
          .examples = {"diff old.klt new.klt", "diff app.klt --baseline matmul_naive",
                       "diff main.klt branch.klt --fail-above 5% --format markdown"},
          .run = [options]() -> Outcome {
            const absl::StatusOr<Settings> settings = ParseSettings(*options);
            if (!settings.ok()) return settings.status();
            return Compare(*options, *settings);
          }};
}

}  // namespace klt::viewer
