#include <algorithm>
#include <array>
#include <cmath>

#include "common/base/text.h"
#include "viewer_cli/analysis/sections/conditions.h"
#include "viewer_cli/analysis/sections/details.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer {
namespace {

// Every table starts with the launch that a row is of.
Table TableOf(const char* name, std::initializer_list<const char*> keys) {
  Table table{
      .name = name,
      .columns = {
          {"", "kernel", "kernel", Kind::kKernel}, {"", "launch", "launch"}, {"", "pid", "pid"}}};
  for (const char* key : keys) table.columns.push_back({"", key, key});
  return table;
}

Row RowOf(const LaunchDetails& launch, const std::vector<Cell>& cells, size_t columns) {
  Row row = {launch.kernel, Count(launch.launch), Count(launch.pid)};
  row.insert(row.end(), cells.begin(), cells.end());
  row.resize(columns);
  return row;
}

void AddRow(const LaunchDetails& launch, const std::vector<Cell>& cells, Table& table) {
  table.rows.push_back(RowOf(launch, cells, table.columns.size()));
}

const char* StatusOf(const Figure& figure) {
  constexpr std::array kNames = {"ok", "undefined", "not_collected", "unavailable"};
  return figure.is_above_100() ? "above_100" : kNames[static_cast<size_t>(figure.amount.presence)];
}

// The rows of all launches go into one table of that name.
void AddRows(const LaunchDetails& launch, const Table& own, std::map<std::string, Table>& tables) {
  const auto [entry, is_new] = tables.try_emplace(own.name, TableOf(own.name.c_str(), {}));
  Table& all = entry->second;
  if (is_new) all.columns.insert(all.columns.end(), own.columns.begin(), own.columns.end());
  for (const std::vector<Cell>& row : own.rows) AddRow(launch, row, all);
}

Table SampleTable(const SampledLanes& samples) {
  Table table{.name = "samples"};
  for (const char* key : {"metric", "unit", "start_ns", "duration_ns", "value"}) {
    table.columns.push_back({"", key, key});
  }
  for (const SampledLane& lane : samples.lanes) {
    int64_t start_ns = samples.start_ns;
    for (size_t i = 0; i < lane.values.size(); start_ns += samples.durations_ns[i++]) {
      table.rows.push_back({lane.metric, lane.unit, start_ns, samples.durations_ns[i],
                            std::isfinite(lane.values[i]) ? Cell(lane.values[i]) : Cell()});
    }
  }
  return table;
}

void AddOptionalTables(const LaunchDetails& launch, std::map<std::string, Table>& tables) {
  if (!launch.contents.rows.empty()) AddRows(launch, launch.contents, tables);
  std::vector<Comment> comments = launch.comments;
  for (const ShownSection& section : launch.sections) {
    for (const Table& table : section.tables) AddRows(launch, table, tables);
    if (!section.samples.lanes.empty()) AddRows(launch, SampleTable(section.samples), tables);
    comments.insert(comments.end(), section.comments.begin(), section.comments.end());
  }
  for (const Comment& comment : comments) {
    const auto entry =
        tables.try_emplace("comments", TableOf("comments", {"section", "author", "text"})).first;
    AddRow(launch, {Given(comment.section), comment.author, comment.text}, entry->second);
  }
}

void VisitMetrics(const LaunchDetails& launch, size_t columns, const RowVisitor& visit) {
  for (const ShownSection& section : launch.sections) {
    for (const FigureGroup& group : section.groups) {
      for (const Figure& figure : group.figures) {
        visit(RowOf(launch,
                    {section.kind->name, group.title, figure.label, figure.metric, figure.unit,
                     Maybe(figure.amount.optional()), StatusOf(figure),
                     figure.meaning.empty() ? group.meaning : figure.meaning},
                    columns));
      }
    }
  }
}

}  // namespace

std::vector<Table> DetailsTables(const Model& trace,
                                 const std::vector<const SectionKind*>& sections, bool explains,
                                 const std::vector<std::string>& source_folders) {
  Table launches =
      TableOf("launches", {"device", "gpu", "grid", "block", "passes", "verdict", "cause",
                           "fitted_in_l2", "summary", "nvtx_stack", "cpu_stack", "cache",
                           "conditions", "method", "missing_passes", "work_spread"});
  Table metrics = TableOf(
      "metrics", {"section", "group", "label", "metric", "unit", "value", "status", "meaning"});
  if (!explains) metrics.columns.pop_back();
  metrics.stream = [&trace, sections, source_folders,
                    columns = metrics.columns.size()](const RowVisitor& visit) {
    ForEachLaunchDetails(
        trace, LaunchesByCost(trace), sections,
        [&](const LaunchDetails& launch) { VisitMetrics(launch, columns, visit); }, source_folders);
  };
  Table notes = TableOf("notes", {"section", "note"});
  std::map<std::string, Table> optional;
  const auto add = [&](const LaunchDetails& launch) {
    AddOptionalTables(launch, optional);
    const LaunchSummary& summary = launch.summary;
    AddRow(launch,
           {Count(launch.device), launch.gpu, DimensionsText(launch.shape.grid),
            DimensionsText(launch.shape.block), Count(launch.passes), Maybe(summary.verdict),
            Maybe(summary.cause), Maybe(summary.fitted_in_l2), summary.text, launch.ranges,
            launch.callers, Maybe(CacheName(launch.counters->cache)), Join(launch.conditions, " "),
            Maybe(MethodName(launch.counters->method)), Count(launch.counters->missing_passes),
            Maybe<double>(launch.counters->work_spread)},
           launches);
    for (const ShownSection& section : launch.sections) {
      for (const std::string& note : section.notes)
        AddRow(launch, {section.kind->name, note}, notes);
      if (!section.absence.empty()) AddRow(launch, {section.kind->name, section.absence}, notes);
    }
  };
  ForEachLaunchDetails(trace, LaunchesByCost(trace), sections, add, source_folders);
  std::vector<Table> tables = {std::move(launches), std::move(metrics), std::move(notes)};
  for (auto& [name, table] : optional) tables.push_back(std::move(table));
  return tables;
}

}  // namespace klt::viewer
