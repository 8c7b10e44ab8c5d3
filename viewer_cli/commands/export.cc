#include <memory>

#include "viewer_cli/commands/reading.h"
#include "viewer_cli/exchange/chrome/chrome_export.h"
#include "viewer_cli/exchange/nsys/sqlite_export.h"
#include "viewer_cli/exchange/pprof/pprof_export.h"
#include "viewer_cli/io/replace_file.h"

namespace klt::viewer {
namespace {

struct ExportArguments : Reading {
  std::string type;
  std::string output;
  bool force = false;
  bool gzip = false;

  bool gzips() const { return gzip || output.ends_with(".gz"); }
  std::string kind() const {
    if (!type.empty()) return type;
    for (const char* ending : {".pprof", ".pprof.gz", ".pb.gz"}) {
      if (output.ends_with(ending)) return "pprof";
    }
    return output.ends_with(".json") || gzips() ? "chrome" : "sqlite";
  }
};

absl::Status Check(const ExportArguments& options) {
  const std::string format = options.kind();
  if (format != "sqlite" && format != "chrome" && format != "pprof") {
    return absl::InvalidArgumentError("--to: '" + options.type +
                                      "' is not a format that can be written. Use --to sqlite, "
                                      "--to chrome for Perfetto, or --to pprof for flame graphs.");
  }
  if (options.gzips() && format == "sqlite") {
    return absl::InvalidArgumentError(
        "--to sqlite is not written gzipped, since no tool opens a gzipped SQLite file. Leave out "
        "--gzip and the .gz.");
  }
  if (options.files.empty() || options.output.empty()) {
    return absl::InvalidArgumentError(
        "name the trace and the file to write: export FILE --to sqlite -o OUTPUT.sqlite");
  }
  return CheckOutput(options.files, options.output, options.force);
}

absl::Status Write(const ExportArguments& options) {
  if (options.kind() != "sqlite") {
    const absl::StatusOr<Model> trace = options.Load();
    if (!trace.ok()) return trace.status();
    return options.kind() == "pprof" ? ExportPprof(*trace, options.output)
                                     : ExportChrome(*trace, options.output, options.gzips());
  }
  const absl::StatusOr<Diagnosed> read = options.LoadAndDiagnose();
  return read.ok() ? ExportSqlite(read->trace, read->diagnosis, options.output) : read.status();
}

Outcome Run(const ExportArguments& options) {
  if (absl::Status status = Check(options); !status.ok()) return status;
  if (absl::Status status = Write(options); !status.ok()) return status;
  Say("wrote " + options.output);
  return 0;
}

}  // namespace

Command ExportCommand() {
  const auto options = std::make_shared<ExportArguments>();
  options->needs_sampled_counters = false;
  std::vector<Flag> flags = options->FlagsWith(
      {{"--to,--type", "sqlite|chrome|pprof",
        "Nsight Systems' tables, trace-event JSON for Perfetto, or GPU time by stack for flame "
        "graphs. The default is pprof for a name that ends in .pprof or .pb.gz, chrome for .json "
        "or another .gz, else sqlite",
        &options->type},
       {"--gzip", "", "Compress the JSON; a name that ends in .gz implies it", &options->gzip},
       {"-o,--output", "OUTPUT", "The file to write", &options->output},
       {"-f,--force-overwrite", "", "Replace OUTPUT if it exists", &options->force}});
  std::erase_if(flags, [&](const Flag& flag) { return flag.names == options->FormatFlag().names; });
  return {.name = "export",
          .usage = "FILE... -o OUTPUT [OPTIONS]",
          .summary = "Write a trace for nsys stats, Perfetto or flame graph tools",
          .flags = flags,
          .examples = {"export app.klt --to sqlite -o app.sqlite",
                       "export app.klt --to chrome -o app.json.gz",
                       "export train.klt --to pprof -o train.pprof",
                       "export app.klt --nvtx step/3 -o step.sqlite"},
          .run = [options] { return Run(*options); }};
}

}  // namespace klt::viewer
