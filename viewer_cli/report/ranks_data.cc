#include "viewer_cli/report/ranks_data.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cmath>

#include "viewer_cli/analysis/stats/nccl_reports.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/report/moment_data.h"
#include "viewer_cli/report/table_data.h"

namespace klt::viewer::report {
namespace {

constexpr size_t kMostCells = 65'536;
constexpr size_t kFewestMapColumns = 16;
constexpr size_t kMostMapColumns = 200;
constexpr int64_t kStretches = 24;

struct MapColumns {
  std::vector<Interval> times{};
  std::vector<Json> data{};

  void Add(Interval time, const std::string& label, const std::string& title, bool is_steady) {
    times.push_back(time);
    data.push_back(Json::Object({{"label", label},
                                 {"title", title},
                                 {"start", time.start_ns},
                                 {"end", time.end_ns},
                                 {"isSteady", is_steady}}));
  }
};

// Neighbours share a column where there are too many.
MapColumns ColumnsOfSteps(const SelectedLoop& selected, size_t members) {
  const size_t most = std::clamp(kMostCells / members, kFewestMapColumns, kMostMapColumns);
  const size_t stride = (selected.steps.size() + most - 1) / most;
  const std::vector<Step>& steps = selected.loop->steps;
  MapColumns columns;
  for (size_t i = 0; i < selected.steps.size(); i += stride) {
    const uint32_t first = selected.steps[i];
    const uint32_t last = selected.steps[std::min(i + stride, selected.steps.size()) - 1];
    columns.Add(
        {steps[first].time.start_ns, steps[last].time.end_ns}, absl::StrCat(first),
        first == last ? absl::StrCat("step ", first) : absl::StrCat("steps ", first, " to ", last),
        steps[first].kind == StepKind::kSteady && steps[last].kind == StepKind::kSteady);
  }
  return columns;
}

MapColumns ColumnsOfTime(const Model& trace) {
  Interval hull{INT64_MAX, INT64_MIN};
  for (const GpuWork& item : trace.work) {
    if (item.timing == Timing::kUntimed) continue;
    hull = {std::min(hull.start_ns, item.time.start_ns), std::max(hull.end_ns, item.time.end_ns)};
  }
  MapColumns columns;
  if (hull.start_ns > hull.end_ns) return columns;
  const int64_t ns = hull.duration_ns() / kStretches + 1;
  for (int64_t i = 0; i < kStretches; ++i) {
    const std::string offset = DurationText(static_cast<double>(i * ns));
    columns.Add({hull.start_ns + i * ns, hull.start_ns + (i + 1) * ns}, offset,
                offset + " into the work", true);
  }
  return columns;
}

Json ConductData(const ranks::Conduct& conduct) {
  std::vector<int64_t> values = {std::llround(conduct.caused_ns), conduct.waited_ns,
                                 conduct.computing_ns};
  if (conduct.worst) values.insert(values.end(), {conduct.worst->start_ns, conduct.worst->end_ns});
  return values;
}

}  // namespace

Json RanksData(const Model& trace, const ranks::Lateness& lateness,
               const std::optional<SelectedLoop>& loop, const KernelIndex& kernels) {
  const bool has_steps = loop && loop->steps.size() > 1;
  const MapColumns columns =
      has_steps ? ColumnsOfSteps(*loop, lateness.places.size()) : ColumnsOfTime(trace);
  const std::vector<std::vector<ranks::Conduct>> conducts =
      lateness.ConductIn(trace, columns.times);
  std::vector<Json> rows;
  rows.reserve(conducts.size());
  for (size_t i = 0; i < conducts.size(); ++i) {
    ranks::Conduct total;
    for (const ranks::Conduct& cell : conducts[i]) {
      total.caused_ns += cell.caused_ns;
      total.waited_ns += cell.waited_ns;
      total.computing_ns += cell.computing_ns;
    }
    rows.push_back(Json::Object({{"name", NameOf(lateness.meetings->members()[i])},
                                 {"process", ProcessNumber(trace, lateness.places[i].process)},
                                 {"total", ConductData(total)},
                                 {"cells", Json::Each(conducts[i], ConductData)}}));
  }
  std::vector<Json> tables;
  for (const char* name : {"rank_sum", "nccl_sum"}) {
    const Report& report = *FindReport(name);
    // Folded, the collectives of like communicators share a row, and a slow one is marked.
    Table table = report.Complete(
        report.compare_ranks(lateness.meetings, {.folds_rows = !tables.empty()}), trace);
    table.title = report.title;
    if (!table.empty()) tables.push_back(TableData(table, kernels));
  }
  return Json::Object({{"hasSteps", has_steps},
                       {"hasWaits", !lateness.gatherings.empty()},
                       {"columns", columns.data},
                       {"rows", rows},
                       {"tables", tables},
                       {"notes", lateness.meetings->Notes()}});
}

}  // namespace klt::viewer::report
