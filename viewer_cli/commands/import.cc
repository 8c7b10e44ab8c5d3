#include <cerrno>
#include <filesystem>
#include <fstream>
#include <memory>

#include "proto/text.h"
#include "proto/trace_paths.h"
#include "viewer_cli/commands/reading.h"
#include "viewer_cli/exchange/imported.h"
#include "viewer_cli/launcher/run_output.h"

namespace klt::viewer {
namespace {

struct Options {
  std::vector<std::string> files;
  std::string output;
  bool force = false;
};

absl::Status Convert(const std::string& path, uint64_t run_id, std::ostream& out) {
  Imported imported;
  if (absl::Status status = Import(path, imported); !status.ok()) return status;
  const std::string lead = path + " has ";
  for (const std::string& absence : imported.absences) Warn(lead + absence);
  WriteImported(imported, run_id, out);
  return absl::OkStatus();
}

Outcome Run(const Options& options) {
  if (options.files.empty() || options.output.empty()) {
    return absl::InvalidArgumentError(
        "name the file to import and the trace to write: import FILE -o TRACE.klt");
  }
  for (const std::string& path : options.files) {
    if (std::error_code ignored; std::filesystem::equivalent(path, options.output, ignored)) {
      return absl::InvalidArgumentError(path +
                                        " is both read and written. Name another file with -o.");
    }
  }
  // Through a part file, so that a failure leaves an older trace as it was.
  const RunOutput output(options.output, options.force);
  absl::Status status = output.CheckWritable();
  if (!status.ok()) return status;
  std::ofstream part(PartPath(output.path(), output.run_id(), 1), std::ios::binary);
  for (const std::string& path : options.files) {
    if (status.ok()) status = Convert(path, output.run_id(), part);
  }
  part.close();
  if (status.ok() && !part) status = absl::DataLossError(CannotWriteMessage(output.path(), errno));
  if (!status.ok()) {
    output.DiscardParts();
    return status;
  }
  if (status = output.JoinParts(); !status.ok()) return status;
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
                     "From `nsys export --type sqlite`, or from export_chrome_trace (also gzipped)",
                     &options->files},
                    {"-o,--output", "TRACE", "The trace to write", &options->output},
                    {"-f,--force-overwrite", "", "Replace TRACE if it exists", &options->force}},
          .examples = {"import report1.sqlite -o report1.klt",
                       "import rank0.json.gz rank1.json.gz -o job.klt"},
          .run = [options] { return Run(*options); }};
}

}  // namespace klt::viewer
