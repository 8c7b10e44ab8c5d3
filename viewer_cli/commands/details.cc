#include "viewer_cli/analysis/sections/details.h"

#include <unistd.h>

#include <iostream>
#include <memory>

#include "proto/text.h"
#include "viewer_cli/analysis/sections/conditions.h"
#include "viewer_cli/commands/reading.h"
#include "viewer_cli/render/details_picture.h"

namespace klt::viewer {
namespace {

struct Options : Reading {
  std::vector<std::string> section_lists;
  std::vector<std::string> source_folders;
  bool explains = false;
};

Outcome Run(const Options& options) {
  const std::string list = Join(options.section_lists, ",");
  const std::vector<std::string_view> names = SplitList(list, ",");
  const auto sections = SelectSections({names.begin(), names.end()});
  if (!sections.ok()) return sections.status();
  const absl::StatusOr<Trace> trace = options.LoadCounters();
  if (!trace.ok()) return trace.status();
  for (const std::string& warning : ClockWarnings(*trace)) Warn(warning);
  if (!options.is_table()) {
    return options.Print(
        DetailsTables(*trace, *sections, options.explains, options.source_folders));
  }
  DrawAllDetails(*trace, *sections, options.explains, Terminal::Of(STDOUT_FILENO), std::cout,
                 options.source_folders);
  return 0;
}

}  // namespace

Command DetailsCommand() {
  const auto options = std::make_shared<Options>();
  return {
      .name = "details",
      .usage = "FILE... [OPTIONS]",
      .summary = "Explain a profiled kernel: its verdict, then every section",
      .flags = options->FlagsWith(
          {{"--section", "LIST",
            "Only these, separated by commas: speed, roofline, compute, memory, scheduler, warp, "
            "instruction, launch, occupancy, distribution, source, pm, nvlink, numa, or Nsight "
            "Compute's names",
            &options->section_lists},
           {"--explain", "", "Say what each metric means, and what a good value is",
            &options->explains},
           {"--source-dir", "DIR", "Where source files are now; repeatable",
            &options->source_folders}}),
      .examples = {"details app.klt -k matmul_naive",
                   "details app.klt --section memory,warp --explain"},
      .run = [options] { return Run(*options); }};
}

}  // namespace klt::viewer
