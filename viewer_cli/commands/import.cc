#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <memory>
#include <set>

#include "common/base/failure.h"
#include "common/base/text.h"
#include "common/options/secrets.h"
#include "common/run/ranks.h"
#include "common/run/trace_paths.h"
#include "viewer_cli/commands/reading.h"
#include "viewer_cli/exchange/imported.h"
#include "viewer_cli/io/replace_file.h"
#include "viewer_cli/io/temporary_file.h"
#include "viewer_cli/launcher/run_output.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/trace/append.h"
#include "viewer_cli/trace/job_files.h"

namespace klt::viewer {
namespace {

namespace fs = std::filesystem;

struct ImportArguments {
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

// A log, a TOML file or JSON lines may start as JSON does.
bool IsDamagedTrace(const std::string& path, const Imported& imported) {
  return !imported.is_empty() ||
         std::ranges::any_of(std::array{".json", ".json.gz", ".sqlite", ".sqlite.gz"},
                             [&](const char* ending) { return path.ends_with(ending); });
}

// The same for two copies of one process, as in a merged file and its part.
std::string Fingerprint(const ImportedProcess& process) {
  uint64_t sum_ns = 0;
  const auto add = [&](Interval time) {
    sum_ns += 3 * static_cast<uint64_t>(time.start_ns) + time.end_ns;
  };
  for (const KernelEvent& kernel : process.kernels) add(kernel.work.time);
  for (const CallEvent& call : process.calls) add(call.time);
  for (const RangeEvent& range : process.ranges) add(range.time);
  return absl::StrCat(process.info.pid, " ", Join(process.info.environment, " "), " ", sum_ns);
}

class Converter {
 public:
  Converter(CommandLine command_line, uint64_t run_id, std::ostream& out)
      : command_line_(command_line), run_id_(run_id), out_(out) {}

  absl::Status Add(const std::string& path) {
    if (std::error_code ignored; fs::is_directory(path, ignored)) return AddFolder(path);
    Imported imported;
    const absl::Status status = Import(path, imported);
    return status.ok() ? Write(path, imported) : status;
  }

  const std::vector<Comment>& comments() const { return comments_; }

 private:
  absl::Status AddFolder(const std::string& folder) {
    // In its subfolders too, where jax.profiler puts them.
    const absl::StatusOr<std::vector<std::string>> files = FilesIn({folder}, "");
    if (!files.ok()) return files.status();
    size_t readable = 0;
    size_t taken = 0;  // Of those: the ones that no earlier file has made needless.
    bool has_ranks = false;
    std::vector<absl::Status> damaged;
    for (const std::string& path : *files) {
      if (path.ends_with(".part")) continue;  // The output may be in this folder.
      Imported imported;
      absl::Status status = Import(path, imported);
      if (absl::IsDataLoss(status) && !IsDamagedTrace(path, imported)) {
        status = absl::FailedPreconditionError(path + " is " + std::string(kNotImportable));
      }
      if (absl::IsFailedPrecondition(status)) {
        Say("left out: " + std::string(status.message()));
        continue;
      }
      if (absl::IsDataLoss(status)) {
        damaged.push_back(status);
        continue;
      }
      if (!status.ok()) return status;
      ++readable;
      if (status = Write(path, imported); !status.ok()) return status;
      if (imported.is_empty()) continue;
      ++taken;
      for (const auto& [id, process] : imported.processes) {
        has_ranks = has_ranks || RankIn(process.info.environment);
      }
    }
    // The other ranks of a job are worth reading without one.
    if (!damaged.empty() && !has_ranks) return damaged.front();
    for (const absl::Status& each : damaged) Warn("left out: " + std::string(each.message()));
    if (readable == 0) {
      return absl::NotFoundError("the folder " + folder + " has no file that can be imported.");
    }
    Say("imported " + CountOf(taken, "file", "files") + " of " + folder);
    return absl::OkStatus();
  }

  absl::Status Write(const std::string& path, Imported& imported) {
    const size_t repeated = std::erase_if(imported.processes, [&](const auto& entry) {
      return !entry.second.is_empty() && !fingerprints_.insert(Fingerprint(entry.second)).second;
    });
    if (repeated > 0) {
      Say("left out: " + CountOf(repeated, "process", "processes") + " of " + path +
          ", which another file has too.");
      if (imported.is_empty()) return absl::OkStatus();
    }
    const std::string lead = path + " has ";
    for (const std::string& absence : imported.absences) Warn(lead + absence);
    for (auto& [id, process] : imported.processes) {
      process.info.arguments = KeptArguments(std::move(process.info.arguments), command_line_);
      for (const Notice& notice : process.notices) Warn(path + ": " + notice.message);
    }
    comments_.insert(comments_.end(), imported.comments.begin(), imported.comments.end());
    return WriteImported(imported, run_id_, out_);
  }

  const CommandLine command_line_;
  const uint64_t run_id_;
  std::ostream& out_;
  std::vector<Comment> comments_;
  std::set<std::string> fingerprints_;
};

Outcome Run(const ImportArguments& options) {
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
  const RemovalAtSignal claim(output.claim_file());
  absl::Status status = output.CheckWritable();
  if (!status.ok()) return status;
  const TemporaryFile draft(PartPath(output.path(), output.run_id(), 1));
  std::ofstream part(draft.path(), std::ios::binary);
  Converter converter(*command_line, output.run_id(), part);
  for (const std::string& path : options.files) {
    if (status = converter.Add(path); !status.ok()) return status;
  }
  part.close();
  if (!part) return absl::DataLossError(CannotWriteMessage(output.path(), errno));
  if (status = AppendToTrace(draft.path(), converter.comments()); !status.ok()) return status;
  if (!output.JoinParts().ok()) {
    return absl::DataLossError("cannot give the trace the name " + output.path() +
                               ". Name another file with -o.");
  }
  Say("wrote " + output.path() + ". Try: kernelight stats " + JoinWords({output.path()}));
  return 0;
}

}  // namespace

Command ImportCommand() {
  const auto options = std::make_shared<ImportArguments>();
  return {
      .name = "import",
      .usage = "FILE... -o TRACE.klt [OPTIONS]",
      .summary = "Make a trace from Nsight Systems' SQLite, or PyTorch's or JAX's JSON",
      .flags =
          {{"FILE", "",
            "From `nsys export --type sqlite`, export_chrome_trace, jax.profiler or `kernelight "
            "export`, gzipped or not; or a folder of such files",
            &options->files},
           {"-o,--output", "TRACE", "The trace to write", &options->output},
           {"-f,--force-overwrite", "", "Replace TRACE if it exists", &options->force},
           {"--command-line", "masked|full|none",
            "What the trace keeps of each command line. Default: masked, which hides keys "
            "and passwords",
            &options->command_line}},
      .examples = {"import report1.sqlite -o report1.klt",
                   "import rank0.json.gz rank1.json.gz -o job.klt", "import logs/ -o job.klt"},
      .run = [options] { return Run(*options); }};
}

}  // namespace klt::viewer
