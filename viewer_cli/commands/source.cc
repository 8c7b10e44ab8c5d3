#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <memory>

#include "common/base/kernel_name.h"
#include "common/base/text.h"
#include "viewer_cli/commands/reading.h"
#include "viewer_cli/render/source_picture.h"

namespace klt::viewer {
namespace {

struct SourceArguments : Reading {
  SourceRequest request;
  std::string top = "10";
  bool lists_source = false;
};

absl::Status CheckHasInstructions(const Trace& trace) {
  std::set<std::string> without;
  bool has_any = false;
  for (const Counters& launch : trace.counters) {
    has_any = has_any || !launch.instructions.empty();
    if (launch.instructions.empty()) without.insert(FunctionName(trace.KernelName(launch.kernel)));
  }
  if (!has_any) {
    return absl::NotFoundError(
        "no launch here has values by instruction. Record with `kernelight record --set full`, and "
        "compile with -lineinfo.");
  }
  if (!without.empty()) {
    Warn("launches without values by instruction are left out: " + ListSome(without));
  }
  return absl::OkStatus();
}

Outcome PrintTables(const Model& trace, const SourceArguments& options) {
  const bool has_instructions = options.request.has_instructions;
  SourceTables tables(trace);
  std::set<std::string> warnings;
  ForEachLaunchSource(trace, options.request, [&](const LaunchSource& launch) {
    tables.Add(launch, has_instructions);
    for (const std::string& warning : launch.warnings) {
      if (warnings.insert(warning).second) Warn(FunctionName(launch.kernel) + ": " + warning);
    }
  });
  if (options.format == "csv") {
    return options.Print({has_instructions ? tables.instructions : tables.lines});
  }
  std::vector<Table> all = {std::move(tables.launches), std::move(tables.files),
                            std::move(tables.lines)};
  if (has_instructions) all.push_back(std::move(tables.instructions));
  return options.Print(all);
}

Outcome Run(const SourceArguments& options) {
  const std::optional<uint64_t> top = options.top == "all" ? UINT64_MAX : ParseCount(options.top);
  if (top.value_or(0) == 0) {
    return absl::InvalidArgumentError("--top: '" + options.top +
                                      "' is not a count above 0, or all.");
  }
  for (const std::string& folder : options.request.folders) {
    if (std::error_code ignored; !std::filesystem::is_directory(folder, ignored)) {
      return absl::InvalidArgumentError("--source-dir: '" + folder +
                                        "' is not a folder. Name the one that holds the source.");
    }
  }
  const absl::StatusOr<Model> trace = options.LoadCounters();
  if (!trace.ok()) {
    std::string message(trace.status().message());
    const std::string_view too_little = "--set basic";
    if (const size_t at = message.find(too_little); at != std::string::npos) {
      message.replace(at, too_little.size(), "--set full");
    }
    return absl::Status(trace.status().code(), message);
  }
  if (absl::Status status = CheckHasInstructions(*trace); !status.ok()) return status;
  if (!options.is_table()) return PrintTables(*trace, options);
  const SourceView view{*top, options.lists_source, options.request.has_instructions};
  const Terminal terminal = Terminal::Of(STDOUT_FILENO);
  const char* separator = "";
  ForEachLaunchSource(*trace, options.request, [&](const LaunchSource& launch) {
    std::cout << std::exchange(separator, "\n\n");
    DrawSource(launch, view, terminal, std::cout);
  });
  return 0;
}

}  // namespace

Command SourceCommand() {
  const auto options = std::make_shared<SourceArguments>();
  return {
      .name = "source",
      .usage = "FILE... [OPTIONS]",
      .summary = "Show a kernel's stalls and counts by source line, or by instruction",
      .flags = options->FlagsWith(
          {{"--top", "N", "How many of the hottest lines to show, or all; 10 by default",
            &options->top},
           {"--listing", "", "Also show the source in its own order", &options->lists_source},
           {"--sass", "", "Also show the machine instructions; their text needs nvdisasm",
            &options->request.has_instructions},
           {"--source-dir", "DIR", "Where source files are now; repeatable",
            &options->request.folders}}),
      .examples = {"source app.klt -k matmul_naive", "source app.klt --listing --source-dir ~/app",
                   "source app.klt --sass --format csv"},
      .run = [options] { return Run(*options); }};
}

}  // namespace klt::viewer
