#include <unistd.h>

#include <filesystem>
#include <map>

#include "proto/clock.h"
#include "proto/failure.h"
#include "proto/notices.h"
#include "proto/ranks.h"
#include "proto/record_options.h"
#include "proto/text.h"
#include "proto/trace_paths.h"
#include "viewer_cli/analysis/session_info.h"
#include "viewer_cli/analysis/source/import_sources.h"
#include "viewer_cli/commands/reading.h"
#include "viewer_cli/commands/record_counters.h"
#include "viewer_cli/commands/record_summary.h"
#include "viewer_cli/launcher/program.h"
#include "viewer_cli/launcher/reruns.h"
#include "viewer_cli/launcher/run_output.h"
#include "viewer_cli/machine/machine.h"
#include "viewer_cli/trace/load.h"

namespace klt::viewer {
namespace {

std::string WhyCudaWasNotUsed(const std::string& program) {
  if (const absl::Status gpu = CheckForGpu(); !gpu.ok()) return std::string(gpu.message());
  if (const std::string name = std::filesystem::path(program).filename();
      name == "nsys" || name == "ncu") {
    return "'" + name + "' is Nsight " + (name == "ncu" ? "Compute" : "Systems") +
           ", which took CUPTI for itself. Record the program without it.";
  }
  return "'" + program +
         "' never used CUDA. Check that it reaches its GPU code, and that whatever starts that "
         "code (sudo, ssh, docker) keeps the environment; or record the inner command.";
}

// A process that was killed at once leaves a part with no whole chunk.
absl::StatusOr<Trace> OutlineOfReadable(std::vector<std::string> parts) {
  if (absl::StatusOr<Trace> all = LoadOutline(parts); all.ok()) return all;
  std::erase_if(parts, [](const std::string& part) { return !LoadOutline({part}).ok(); });
  return parts.empty() ? Trace() : LoadOutline(parts);
}

struct Yield {
  bool has_cuda = false;
  bool has_ranges = false;
  bool has_windows = false;
  bool tracing_failed = false;
  bool all_ended = true;
};

Yield YieldOf(const Trace& outline) {
  Yield yield;
  for (const Process& process : outline.processes) {
    yield.has_cuda |= process.counts.total() > process.counts.ranges;
    yield.has_ranges |= process.counts.ranges > 0;
    yield.has_windows |= !process.windows.empty();
    yield.all_ended &= process.complete || (process.is_paused && !process.windows.empty());
  }
  for (const Notice& each : RelevantNotices(outline)) {
    yield.tracing_failed |= notice::EndsTracing(each.code);
  }
  return yield;
}

// For a run that gave none of what the options ask for.
std::string WhyEmpty(const RecordCommand& command, const Trace& outline, const Yield& yield) {
  const RecordOptions& options = command.options;
  const std::string& program = command.program.front();
  if (outline.processes.empty() && !options.follows_children) {
    return "'" + program + "' itself never used CUDA. If its children do, leave out " +
           "--target-processes application-only.";
  }
  if (!outline.processes.empty() && options.windows.enabled()) {
    return yield.has_windows ? "the program made no such call while the capture window was open. "
                               "Move or widen the window."
                             : WhyNoWindowOpened(options.windows);
  }
  if (!options.trace.gpu_work) {
    return "'" + program + "' ended no NVTX range. Add cuda to --trace for its GPU work.";
  }
  return WhyCudaWasNotUsed(program);
}

// Joins the parts, says what is wrong with the recording, and returns whether it has what was
// asked for.
absl::StatusOr<bool> Conclude(const RecordCommand& command, const RunOutput& output) {
  const RecordOptions& options = command.options;
  const absl::StatusOr<Trace> outline = OutlineOfReadable(output.Parts());
  if (!outline.ok()) return outline.status();
  const Yield yield = YieldOf(*outline);
  const bool has_wanted = options.trace.gpu_work ? yield.has_cuda : yield.has_ranges;
  // The agent has said why tracing failed, and a killed program may not have got its records out.
  const bool is_unexplained = !has_wanted && !yield.tracing_failed && yield.all_ended;
  if (!yield.has_cuda && !yield.has_ranges && yield.all_ended) {
    output.DiscardParts();
    if (is_unexplained) Say("nothing was recorded: " + WhyEmpty(command, *outline, yield));
    // A job that was made ready for ctl and never needed it has gone well.
    return is_unexplained && options.windows.trigger == Trigger::kControl;
  }
  if (absl::Status status = output.JoinParts(); !status.ok()) return status;
  if (options.launcher.imports_source) {
    if (absl::Status status = ImportSources(output.path()); !status.ok())
      Warn(std::string(status.message()));
  }
  if (is_unexplained) {
    Say(output.path() + " has only NVTX ranges: " + WhyEmpty(command, *outline, yield));
  }
  for (const std::string& line : Shortcomings(*outline)) Warn(line);
  for (const Notice& each : RelevantNotices(*outline)) {
    if (has_wanted && each.code == notice::kNoKernelMatched) Say(each.message);
  }
  if (has_wanted || !yield.all_ended) {
    if (absl::Status status = SumUpRun(options, *outline, output.path()); !status.ok())
      return status;
  }
  return has_wanted && !yield.tracing_failed;
}

std::map<std::string, std::string> VariablesFor(const RecordOptions& options,
                                                const std::vector<std::string>& option_words,
                                                const std::string& agent, const RunOutput& output) {
  std::map<std::string, std::string> variables = {
      {kCudaInjectionVariable, agent},
      {kNvtxInjectionVariable, agent},
      {kOptionsVariable, JoinWords(option_words)},
      {kRunVariable, Hex(output.run_id())},
      {kRunStartVariable, StampNow()},
      {kRunPidVariable, std::to_string(getpid())},
      {kLauncherOutputVariable, std::filesystem::absolute(output.path())}};
  variables.insert(options.launcher.environment.begin(), options.launcher.environment.end());
  return variables;
}

Outcome Launch(const RecordCommand& command, const std::vector<std::string>& option_words,
               const RunOutput& output) {
  const RecordOptions& options = command.options;
  const absl::StatusOr<std::string> agent = FindAgent();
  absl::Status status = agent.status();
  if (status.ok()) status = CheckNoOtherInjection();
  if (status.ok()) status = output.CheckWritable();
  if (status.ok()) status = CheckExportIsFree(options, output.path());
  if (status.ok()) status = CheckMetrics(options);
  if (!status.ok()) return status;
  for (const std::string& warning : options.warnings) Warn(warning);
  if (options.windows.trigger == Trigger::kControl && !options.quiet) {
    Say("dormant until: kernelight ctl start " + std::to_string(getpid()));
  }

  const auto variables = VariablesFor(options, option_words, *agent, output);
  const auto progress = [&](const std::string& line) {
    if (!options.quiet) Say(line);
  };
  const absl::StatusOr<ProgramEnd> end =
      options.counters.reruns_program()
          ? RunOnceForEachPass(command.program, variables, output,
                               {progress, [](const std::string& line) { Warn(line); }})
          : RunProgram(command.program, variables);
  if (!end.ok()) return end.status();
  const absl::StatusOr<bool> recorded = Conclude(command, output);
  if (!recorded.ok()) Say(std::string(recorded.status().message()));
  const int kill_signal = options.windows.kill_signal;
  const bool was_killed_as_asked = kill_signal != 0 && end->status == 128 + kill_signal;
  if (end->status != 0 && !was_killed_as_asked) return end->status;
  return recorded.value_or(false) ? 0 : kExitFailure;
}

}  // namespace

Outcome Record(const std::vector<std::string>& words) {
  try {
    const RecordCommand command = ParseRecordCommand(words);
    if (command.options.launcher.lists_sets) return ListSets();
    if (command.options.launcher.lists_sections) return ListSections();
    if (command.program.empty()) {
      return absl::InvalidArgumentError(
          "name the program to record, as in: kernelight record -o app.klt -- ./app");
    }
    std::vector<std::string> option_words = words;
    option_words.resize(words.size() - command.program.size());
    std::erase(option_words, "--");
    const absl::StatusOr<std::vector<std::string>> picks = OptionsForTop(command.options);
    if (!picks.ok()) return picks.status();
    option_words.insert(option_words.end(), picks->begin(), picks->end());
    const std::string pattern =
        PatternForRank(command.options.output, RankIn(Environment()).value_or(0));
    return Launch(command, option_words,
                  RunOutput(ExpandOutputPattern(pattern), command.options.force));
  } catch (const Failure& failure) {
    return absl::InvalidArgumentError(failure.what());
  }
}

Command RecordCommandHelp() {
  Command command{
      .name = "record",
      .usage = "[OPTIONS] -- PROGRAM [ARGUMENTS]",
      .summary = "Run a program and its children, and write their trace",
      .examples = {"record -o app.klt -- ./app", "record --set basic -o app.klt -- ./app",
                   "record --delay 60 --duration 2 --stats -- torchrun train.py",
                   "record --replay-mode step --step train -- python train.py",
                   "record --sample-counters -- python serve.py",
                   "record -k regex:gemm -s 10 -c 3 -- python train.py"}};
  for (const RecordFlag& flag : RecordFlags()) {
    if (flag.help.empty()) continue;
    const std::string letter = flag.letter != 0 ? std::string{'-', flag.letter, ','} : "";
    command.flags.push_back(
        {letter + "--" + std::string(flag.name), std::string(flag.value), std::string(flag.help)});
  }
  return command;
}

}  // namespace klt::viewer
