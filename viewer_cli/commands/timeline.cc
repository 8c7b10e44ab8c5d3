#include "viewer_cli/analysis/timeline/timeline.h"

#include <unistd.h>

#include <iostream>
#include <memory>

#include "viewer_cli/analysis/timeline/event_list.h"
#include "viewer_cli/commands/reading.h"
#include "viewer_cli/model/processes.h"
#include "viewer_cli/render/timeline_picture.h"

namespace klt::viewer {
namespace {

struct TimelineArguments : Reading {
  bool list = false;
  bool no_fold = false;
};

Outcome Run(const TimelineArguments& options) {
  const bool lists = options.list || !options.is_table();
  const absl::StatusOr<Model> trace = lists ? options.Load() : options.LoadEvents();
  if (!trace.ok()) return trace.status();
  if (const std::optional<std::string> caveat = ClockCaveat(*trace)) Warn(*caveat);
  if (lists) return options.Print({EventTable(*trace)});
  DrawTimeline(BuildTimeline(*trace, {.may_fold = !options.no_fold}), Terminal::Of(STDOUT_FILENO),
               std::cout);
  return 0;
}

}  // namespace

Command TimelineCommand() {
  const auto options = std::make_shared<TimelineArguments>();
  options->needs_sampled_counters = false;
  return {
      .name = "timeline",
      .usage = "FILE... [OPTIONS]",
      .summary = "Draw threads, NVTX ranges and GPU streams on a time axis",
      .flags = options->FlagsWith(
          {{"--list", "", "List the events in order instead, as CSV and JSON do", &options->list},
           {"--no-fold", "",
            "Draw CUDA's start-up, the profiler's own time and unrecorded time to scale",
            &options->no_fold}}),
      .examples = {"timeline app.klt", "timeline app.klt --nvtx 'Kernel Execution'",
                   "timeline app.klt --time 250ms:252ms --list"},
      .run = [options] { return Run(*options); }};
}

}  // namespace klt::viewer
