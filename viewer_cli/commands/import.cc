#include <cerrno>
#include <fstream>
#include <memory>

#include "common/base/failure.h"
#include "common/base/text.h"
#include "common/options/secrets.h"
#include "common/run/trace_paths.h"
#include "viewer_cli/commands/reading.h"
#include "viewer_cli/exchange/imported.h"
#include "viewer_cli/io/replace_file.h"
#include "viewer_cli/launcher/run_output.h"
#include "viewer_cli/trace/append.h"

namespace klt::viewer {
namespace {

struct Options {
  std::vector<std::string> files;
  std::string output;
  bool force = false;
  std::string command_line = "masked";
};

absl::StatusOr<CommandLine> CommandLineChoice(const std::string& word) {
  try {
    return ParseCommandLineChoice(word);
  } catch (const Failure& failure) {
    return absl::InvalidArgumentError(std::string("--command-line: ") + failure.what());
  }
}

absl::Status Convert(const std::string& path, CommandLine command_line, uint64_t run_id,
                     std::ostream& out, std::vector<Comment>& comments) {
  Imported imported;
  if (absl::Status status = Import(path, imported); !status.ok()) return status;
  for (auto& [id, process] : imported.processes) {
    process.info.arguments = KeptArguments(std::move(process.info.arguments), command_line);
  }
  const std::string lead = path + " has ";
  for (const std::string& absence : imported.absences) Warn(lead + absence);
  comments.insert(comments.end(), imported.comments.begin(), imported.comments.end());
  return WriteImported(imported, run_id, out);
}

Outcome Run(const Options& options) {
  if (options.files.empty() || options.output.empty()) {
    return absl::InvalidArgumentError(
        "name the file to import and the trace to write: import FILE -o TRACE.klt");
  }
  const absl::StatusOr<CommandLine> command_line = CommandLineChoice(options.command_line);
  if (!command_line.ok()) return command_line.status();
  // RunOutput knows the name with its extension, and so whether that exists.
  if (auto status = CheckOutput(options.files, options.output, /*may_replace=*/true);
      !status.ok()) {
    return status;
  }
  // Through a part file, so that a failure leaves an older trace as it was.
  const RunOutput output(NameClaim(options.output), options.force);
  absl::Status status = output.CheckWritable();
  if (!status.ok()) return status;
  const std::string part_path = PartPath(output.path(), output.run_id(), 1);
  std::ofstream part(part_path, std::ios::binary);
  std::vector<Comment> comments;
  for (const std::string& path : options.files) {
    if (status.ok()) status = Convert(path, *command_line, output.run_id(), part, comments);
  }
  part.close();
  if (status.ok() && !part) status = absl::DataLossError(CannotWriteMessage(output.path(), errno));
  if (status.ok()) status = AppendToTrace(part_path, comments);
  if (!status.ok()) {
    output.DiscardParts();
    return status;
  }
  if (status = output.JoinParts().status(); !status.ok()) return status;
  Say("wrote " + output.path() + ". Try: kernelight stats " + JoinWords({output.path()}));
  return 0;
}

}  // namespace

Command ImportCommand() {
  const auto options = std::make_shared<Options>();
  return {.name = "import",
          .usage = "FILE... -o TRACE.klt [OPTIONS]",
          .summary = "Make a trace from Nsight Systems' SQLite or PyTorch's JSON",
          .flags = {{"FILE", "",
                     "From `nsys export --type sqlite`, export_chrome_trace or `kernelight "
                     "export`; gzipped or not",
                     &options->files},
                    {"-o,--output", "TRACE", "The trace to write", &options->output},
                    {"-f,--force-overwrite", "", "Replace TRACE if it exists", &options->force},
                    {"--command-line", "masked|full|none",
                     "What the trace keeps of each command line. Default: masked, which hides keys "
                     "and passwords",
                     &options->command_line}},
          .examples = {"import report1.sqlite -o report1.klt",
                       "import rank0.json.gz rank1.json.gz -o job.klt"},
          .run = [options] { return Run(*options); }};
}

}  // namespace klt::viewer
