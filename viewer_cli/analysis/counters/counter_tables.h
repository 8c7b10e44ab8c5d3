#pragma once

#include <absl/status/statusor.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "viewer_cli/model/model.h"
#include "viewer_cli/table/table.h"

namespace klt::viewer {

inline constexpr const char* kAbove100Note =
    "! marks a ratio above 100%: its parts were counted in different passes, which disagree.";

// The table "kernels" has one row for each distinct kernel that has counters, the costliest first.
// Where the trace has such, "groups", "group_kernels" and "sampling" follow.
std::vector<Table> CounterSummary(const Model& trace);

// With a note on how many more there are.
Table FirstRows(Table table, size_t count);

struct ShownUnit {
  std::string name{};
  double size = 1;  // In base units.
};

// The metrics to show, by name.
using MetricView = std::map<std::string, ShownUnit>;

// Those that `record --metrics` named, whether counted or derived.
std::set<std::string> MetricsAskedFor(const Trace& trace);
// CUPTI's catalogue lacks the derived names, so one that is misspelt shows only after the run.
std::vector<std::string> ExplainUnknownDerivedNames(const Trace& trace);

// A pattern is a name, the part of names before a dot, the start of names and a star, or
// regex:EXPRESSION. None selects all that were counted or can be derived, but the device's
// attributes. Fails for one that selects nothing. If `scales`, each metric gets one unit that suits
// its largest value, so that launches can be compared.
absl::StatusOr<MetricView> ViewOfMetrics(const Trace& trace,
                                         const std::vector<std::string>& patterns, bool scales);

// One row for each metric of each profiled launch. The arguments must outlive the table.
Table RawCounters(const Trace& trace, const MetricView& view);
// The same rows for reading: a table for each launch.
void ForEachRawLaunch(const Trace& trace, const MetricView& view,
                      const std::function<void(const Table&)>& visit);
// One row for each launch, and one column for each metric.
Table TransposedCounters(const Trace& trace, const MetricView& view);
Table MetricUnits(const MetricView& view);
// The same with the columns of Nsight Compute's raw page. The first row holds the units.
Table NsightRawPage(const Model& trace, const MetricView& view);

}  // namespace klt::viewer
