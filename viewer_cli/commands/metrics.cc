#include <memory>

#include "common/base/failure.h"
#include "viewer_cli/commands/reading.h"
#include "viewer_cli/machine/machine.h"

namespace klt::viewer {
namespace {

struct MetricsArguments : Output {
  MetricQuery query;
  bool list_chips = false;
};

Outcome Run(const MetricsArguments& options) {
  try {
    // The same check, and so the same message, as `record` has.
    if (!options.query.set.empty()) ParseRecordCommand({"--set", options.query.set});
  } catch (const Failure& failure) {
    return absl::InvalidArgumentError(failure.what());
  }
  const absl::StatusOr<Table> table = options.list_chips ? ListChips() : ListMetrics(options.query);
  if (!table.ok()) return table.status();
  return options.Print({*table});
}

}  // namespace

Command MetricsCommand() {
  const auto options = std::make_shared<MetricsArguments>();
  return {
      .name = "metrics",
      .usage = "[WORD...] [OPTIONS]",
      .summary = "Search the metrics that a chip can count; needs CUPTI but no GPU",
      .flags = {{"WORD", "", "Words to find in names and descriptions, or one name to complete",
                 &options->query.words},
                {"--chip", "NAME", "Such as GH100. Default: the first GPU's", &options->query.chip},
                {"--set", "NAME", "Only the metrics of this set", &options->query.set},
                {"--list-chips", "", "List the chips that CUPTI knows", &options->list_chips},
                options->FormatFlag()},
      .examples = {"metrics bank conflicts", "metrics dram__bytes_read --chip GA100",
                   "metrics --set basic --chip GH100"},
      .run = [options] { return Run(*options); }};
}

}  // namespace klt::viewer
