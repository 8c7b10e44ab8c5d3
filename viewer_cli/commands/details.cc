#include "viewer_cli/analysis/sections/details.h"

#include <absl/strings/str_cat.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <memory>

#include "common/base/text.h"
#include "common/options/metric_sets.h"
#include "viewer_cli/analysis/counters/counter_profiles.h"
#include "viewer_cli/analysis/sections/conditions.h"
#include "viewer_cli/commands/reading.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/render/details_picture.h"

namespace klt::viewer {
namespace {

struct DetailsArguments : Reading {
  std::vector<std::string> section_lists;
  std::vector<std::string> source_folders;
  bool explains = false;
  bool shows_all = false;
};

// A kernel's page takes several screens.
constexpr size_t kMostKernels = 8;
constexpr size_t kCostliestKernels = 3;

// A step has hundreds of launches of dozens of kernels. The costliest kernels stay, each with its
// launch of median duration. Returns what to say about the rest.
std::string KeepTypicalLaunches(Model& trace) {
  std::vector<CounterProfile> profiles = ProfilesOf(trace);
  const size_t kernels = profiles.size();
  if (kernels > kMostKernels) profiles.resize(kCostliestKernels);
  std::vector<Counters> kept;
  for (CounterProfile& profile : profiles) {
    std::vector<const Counters*>& launches = profile.profiled;
    if (IsPooledByTime(profile.first())) {
      std::stable_sort(launches.begin(), launches.end(), [&](const auto* a, const auto* b) {
        return trace.ValueOf(*a, kDurationMetric) < trace.ValueOf(*b, kDurationMetric);
      });
      launches = {launches[launches.size() / 2]};
    }
    for (const Counters* launch : launches) kept.push_back(*launch);
  }
  const size_t left_out = trace.counters.size() - kept.size();
  if (left_out == 0) return "";
  trace.counters = std::move(kept);
  if (kernels > kMostKernels) {
    return absl::StrCat("these are the ", kCostliestKernels, " costliest of ", kernels,
                        " kernels. `kernelight counters` lists them all, -k shows another, and "
                        "--all shows every launch.");
  }
  return "each kernel is shown by its launch of median duration. --all adds " +
         CountOf(left_out, "other.", "others.");
}

Outcome Run(const DetailsArguments& options) {
  const std::string list = Join(options.section_lists, ",");
  const std::vector<std::string_view> names = SplitList(list, ",");
  const auto sections = SelectSections({names.begin(), names.end()});
  if (!sections.ok()) return sections.status();
  absl::StatusOr<Model> trace = options.LoadCounters();
  if (!trace.ok()) return trace.status();
  for (const std::string& warning : ClockWarnings(*trace)) Warn(warning);
  if (!options.is_table()) {
    return options.Print(
        DetailsTables(*trace, *sections, options.explains, options.source_folders));
  }
  const std::string left_out = options.shows_all ? "" : KeepTypicalLaunches(*trace);
  DrawAllDetails(*trace, *sections, options.explains, Terminal::Of(STDOUT_FILENO), std::cout,
                 options.source_folders);
  if (!left_out.empty()) {
    std::cout.flush();
    Say(left_out);
  }
  return 0;
}

}  // namespace

Command DetailsCommand() {
  const auto options = std::make_shared<DetailsArguments>();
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
           {"--all", "",
            "Every launch, as in CSV and JSON, and not one for each of the costliest kernels",
            &options->shows_all},
           {"--source-dir", "DIR", "Where source files are now; repeatable",
            &options->source_folders}}),
      .examples = {"details app.klt -k matmul_naive",
                   "details app.klt --section memory,warp --explain"},
      .run = [options] { return Run(*options); }};
}

}  // namespace klt::viewer
