#include <memory>

#include "viewer_cli/commands/reading.h"
#include "viewer_cli/exchange/chrome/chrome_export.h"
#include "viewer_cli/exchange/nsys/sqlite_export.h"
#include "viewer_cli/io/replace_file.h"

namespace klt::viewer {
namespace {

struct Options : Reading {
  std::string type;
  std::string output;
  bool force = false;
  bool gzip = false;

  bool gzips() const { return gzip || output.ends_with(".gz"); }
  bool is_chrome() const {
    return type.empty() ? output.ends_with(".json") || gzips() : type == "chrome";
  }
};

absl::Status Check(const Options& options) {
  if (!options.type.empty() && options.type != "sqlite" && options.type != "chrome") {
    return absl::InvalidArgumentError(
        "--to: '" + options.type +
        "' is not a format that can be written. Use --to sqlite, or --to chrome for Perfetto.");
  }
  if (options.gzips() && !options.is_chrome()) {
    return absl::InvalidArgumentError(
        "only --to chrome is written gzipped, since no tool opens a gzipped SQLite file. Leave out "
        "--gzip and the .gz.");
  }
  if (options.files.empty() || options.output.empty()) {
    return absl::InvalidArgumentError(
        "name the trace and the file to write: export FILE --to sqlite -o OUTPUT.sqlite");
  }
  return CheckOutput(options.files, options.output, options.force);
}

absl::Status Write(const Options& options) {
  if (options.is_chrome()) {
    const absl::StatusOr<Model> trace = options.Load();
    return trace.ok() ? ExportChrome(*trace, options.output, options.gzips()) : trace.status();
  }
  const absl::StatusOr<Diagnosed> read = options.LoadAndDiagnose();
  return read.ok() ? ExportSqlite(read->trace, read->diagnosis, options.output) : read.status();
}

Outcome Run(const Options& options) {
  if (absl::Status status = Check(options); !status.ok()) return status;
  if (absl::Status status = Write(options); !status.ok()) return status;
  Say("wrote " + options.output);
  return 0;
}

}  // namespace

Command ExportCommand() {
  const auto options = std::make_shared<Options>();
  options->needs_sampled_counters = false;
  std::vector<Flag> flags = options->FlagsWith(
      {{"--to,--type", "sqlite|chrome",
        "Nsight Systems' tables, or trace-event JSON for Perfetto. The default is chrome for a "
        "name that ends in .json or .gz, else sqlite",
        &options->type},
       {"--gzip", "", "Compress the JSON; a name that ends in .gz implies it", &options->gzip},
       {"-o,--output", "OUTPUT", "The file to write", &options->output},
       {"-f,--force-overwrite", "", "Replace OUTPUT if it exists", &options->force}});
  std::erase_if(flags, [&](const Flag& flag) { return flag.names == options->FormatFlag().names; });
  return {.name = "export",
          .usage = "FILE... -o OUTPUT [OPTIONS]",
          .summary = "Write a trace as SQLite for nsys stats, or as JSON for Perfetto",
          .flags = flags,
          .examples = {"export app.klt --to sqlite -o app.sqlite",
                       "export app.klt --to chrome -o app.json.gz",
                       "export app.klt --nvtx step/3 -o step.sqlite"},
          .run = [options] { return Run(*options); }};
}

}  // namespace klt::viewer
