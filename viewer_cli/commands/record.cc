#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <iostream>

#include "proto/failure.h"
#include "proto/record_options.h"
#include "proto/text.h"
#include "proto/trace_paths.h"
#include "viewer_cli/analysis/session_info.h"
#include "viewer_cli/commands/reading.h"
#include "viewer_cli/commands/record_summary.h"
#include "viewer_cli/launcher/program.h"
#include "viewer_cli/launcher/run_output.h"
#include "viewer_cli/machine/machine.h"
#include "viewer_cli/trace/load.h"

namespace klt::viewer {
namespace {

std::string WhyCudaWasNotUsed(const std::string& program) {
  if (const absl::Status gpu = CheckForGpu(); !gpu.ok()) return std::string(gpu.message());
  return "'" + program +
         "' never used CUDA. Check that it reaches its GPU code, and that whatever starts that "
         "code (sudo, ssh, docker) keeps the environment; or record the inner command.";
}

// Joins the parts, says what is wrong with the recording, and returns whether CUDA was traced.
absl::StatusOr<bool> Conclude(const RecordCommand& command, const RunOutput& output) {
  const std::vector<std::string> parts = output.Parts();
  Trace trace;
  std::vector<std::string> readable;
  // A process that was killed at once leaves an empty part.
  std::copy_if(parts.begin(), parts.end(), std::back_inserter(readable),
               [](const std::string& part) { return LoadOutline({part}).ok(); });
  if (!readable.empty()) {
    absl::StatusOr<Trace> loaded = LoadTrace(readable);
    if (!loaded.ok()) return loaded.status();
    trace = *std::move(loaded);
  }
  const std::vector<Notice> notices = RelevantNotices(trace);
  const bool tracing_failed = std::any_of(notices.begin(), notices.end(), [](const Notice& each) {
    return notice::EndsTracing(each.code);
  });
  const bool used_cuda = !trace.work.empty() || !trace.calls.empty() || !trace.counters.empty();
  const bool all_ended = std::all_of(trace.processes.begin(), trace.processes.end(),
                                     [](const Process& process) { return process.complete; });
  // The agent has said why tracing failed, and a killed program may not have got its records out.
  const bool is_unexplained = !used_cuda && !tracing_failed && all_ended;
  if (!used_cuda && trace.ranges.empty() && all_ended) {
    output.DiscardParts();
    if (is_unexplained) Say("nothing was recorded: " + WhyCudaWasNotUsed(command.program.front()));
    return false;
  }
  if (absl::Status status = output.JoinParts(); !status.ok()) return status;
  if (is_unexplained) {
    Say(output.path() + " has only NVTX ranges: " + WhyCudaWasNotUsed(command.program.front()));
  }
  for (const std::string& line : Shortcomings(trace)) Warn(line);
  for (const Notice& each : notices) {
    if (used_cuda && each.code == notice::kNoKernelMatched) Say(each.message);
  }
  if (!command.options.quiet && (used_cuda || !all_ended)) {
    PrintRecordSummary(trace, output.path(), Terminal::Of(STDERR_FILENO), std::cerr);
  }
  return used_cuda && !tracing_failed;
}

Outcome Launch(const RecordCommand& command, const std::vector<std::string>& option_words,
               const RunOutput& output) {
  const absl::StatusOr<std::string> agent = FindAgent();
  absl::Status status = agent.status();
  if (status.ok()) status = CheckNoOtherInjection();
  if (status.ok()) status = output.CheckWritable();
  if (status.ok()) status = CheckMetrics(command.options.counters);
  if (!status.ok()) return status;

  const Outcome program_status = RunProgram(
      command.program, {{kCudaInjectionVariable, *agent},
                        {kNvtxInjectionVariable, *agent},
                        {kOptionsVariable, JoinWords(option_words)},
                        {kRunVariable, Hex(output.run_id())},
                        {kLauncherOutputVariable, std::filesystem::absolute(output.path())}});
  if (!program_status.ok()) return program_status.status();
  const absl::StatusOr<bool> recorded = Conclude(command, output);
  if (!recorded.ok()) Say(std::string(recorded.status().message()));
  if (*program_status != 0) return *program_status;
  return recorded.value_or(false) ? 0 : kExitFailure;
}

}  // namespace

Outcome Record(const std::vector<std::string>& words) {
  try {
    const RecordCommand command = ParseRecordCommand(words);
    if (command.program.empty()) {
      return absl::InvalidArgumentError(
          "name the program to record, as in: kernelight record -o app.klt -- ./app");
    }
    std::vector<std::string> option_words = words;
    option_words.resize(words.size() - command.program.size());
    std::erase(option_words, "--");
    return Launch(command, option_words,
                  RunOutput(ExpandOutputPattern(command.options.output), command.options.force));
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
                   "record -k regex:gemm -s 10 -c 3 -- python train.py"}};
  for (const RecordFlag& flag : RecordFlags()) {
    const std::string letter = flag.letter != 0 ? std::string{'-', flag.letter, ','} : "";
    command.flags.push_back(
        {letter + "--" + std::string(flag.name), std::string(flag.value), std::string(flag.help)});
  }
  return command;
}

}  // namespace klt::viewer
