#include <filesystem>
#include <memory>

#include "viewer_cli/commands/reading.h"
#include "viewer_cli/exchange/sqlite_export.h"

namespace klt::viewer {
namespace {

struct Options : Reading {
  std::string type = "sqlite";
  std::string output;
  bool force = false;
};

absl::Status Check(const Options& options) {
  if (options.type != "sqlite") {
    return absl::InvalidArgumentError("--to: '" + options.type +
                                      "' is not a format that can be written. Use --to sqlite.");
  }
  if (options.files.empty() || options.output.empty()) {
    return absl::InvalidArgumentError(
        "name the trace and the file to write: export FILE --to sqlite -o OUTPUT.sqlite");
  }
  std::error_code ignored;
  for (const std::string& path : options.files) {
    if (std::filesystem::equivalent(path, options.output, ignored)) {
      return absl::InvalidArgumentError(path +
                                        " is both read and written. Name another file with -o.");
    }
  }
  if (!options.force && std::filesystem::is_regular_file(options.output, ignored)) {
    return absl::AlreadyExistsError(options.output +
                                    " exists. Add -f to replace it, or name another file with -o.");
  }
  return absl::OkStatus();
}

Outcome Run(const Options& options) {
  if (absl::Status status = Check(options); !status.ok()) return status;
  const absl::StatusOr<Trace> trace = options.Load();
  if (!trace.ok()) return trace.status();
  if (absl::Status status = ExportSqlite(*trace, options.output); !status.ok()) return status;
  Say("wrote " + options.output);
  return 0;
}

}  // namespace

Command ExportCommand() {
  const auto options = std::make_shared<Options>();
  std::vector<Flag> flags = options->FlagsWith(
      {{"--to,--type", "FORMAT", "sqlite (the default): Nsight Systems' tables", &options->type},
       {"-o,--output", "OUTPUT", "The file to write", &options->output},
       {"-f,--force-overwrite", "", "Replace OUTPUT if it exists", &options->force}});
  std::erase_if(flags, [&](const Flag& flag) { return flag.names == options->FormatFlag().names; });
  return {.name = "export",
          .usage = "FILE... -o OUTPUT [OPTIONS]",
          .summary = "Write a trace as SQLite, for nsys stats and for queries",
          .flags = flags,
          .examples = {"export app.klt --to sqlite -o app.sqlite",
                       "export app.klt --nvtx step/3 -o step.sqlite"},
          .run = [options] { return Run(*options); }};
}

}  // namespace klt::viewer
