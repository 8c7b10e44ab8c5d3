#include "viewer_cli/commands/record_counters.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include "common/base/text.h"
#include "common/options/metric_sets.h"
#include "viewer_cli/analysis/counters/typical_launches.h"
#include "viewer_cli/commands/reading.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer {
namespace {

// Each takes some 70 bytes of a variable, which Linux limits to 128 KiB.
constexpr uint64_t kMostTopKernels = 1000;

}  // namespace

Outcome ListSets() {
  Table table{.columns = {{"Set"}, {"Metrics", "", "", Kind::kNumber}, {"For"}}};
  for (const MetricSet& set : MetricSets())
    table.rows.push_back({set.name, Count(set.metrics.size()), set.summary});
  table.notes = {"`kernelight metrics --set NAME` lists those that a chip has."};
  return Output().Print({table});
}

Outcome ListSections() {
  Table table{
      .columns = {{"Section"}, {"Metrics", "", "", Kind::kNumber}, {"Also takes"}, {"All in"}}};
  for (const MetricSet& section : MetricSections()) {
    std::vector<std::string> more;
    if (section.samples_stalls) more.emplace_back("stall samples");
    if (section.counts_instructions) more.emplace_back("counts by instruction");
    if (!section.sampled_metrics.empty()) more.emplace_back("samples over time");
    const char* set = !section.sampled_metrics.empty() ? "pmsampling"
                      : section.reads_instructions()   ? "full"
                      : section.metrics.empty()        ? "basic"
                                                       : "detailed";
    table.rows.push_back({section.name, Count(section.metrics.size()), Join(more, ", "), set});
  }
  table.notes = {"Each is taken together with the metrics of --set basic."};
  return Output().Print({table});
}

absl::StatusOr<std::vector<std::string>> OptionsForTop(const RecordOptions& options) {
  const LauncherOptions& wanted = options.launcher;
  if (wanted.top == 0) return std::vector<std::string>();
  if (wanted.top > kMostTopKernels) {
    return absl::InvalidArgumentError(absl::StrCat("--top takes at most ", kMostTopKernels,
                                                   ". Without it, every kernel gets counters."));
  }
  Reading earlier;
  earlier.files = {wanted.top_from};
  earlier.needs_calls = false;
  const absl::StatusOr<Model> trace = earlier.Load();
  if (!trace.ok()) return trace.status();
  const absl::StatusOr<TypicalLaunches> typical =
      PickTypicalLaunches(*trace, wanted.top, options.counters);
  if (!typical.ok()) {
    return absl::FailedPreconditionError(
        absl::StrCat("--from ", wanted.top_from, ": ", typical.status().message()));
  }
  if (!options.quiet) {
    Say(absl::StrFormat("replaying %s, with %.0f%% of the kernel time in %s",
                        CountOf(typical->picks.size(), "kernel", "kernels"),
                        100 * typical->share_of_kernel_time, wanted.top_from));
  }
  std::vector<std::string> words;
  words.reserve(typical->picks.size());
  for (const PickedLaunch& pick : typical->picks) words.push_back("--picked-launch=" + pick.Text());
  return words;
}

}  // namespace klt::viewer
