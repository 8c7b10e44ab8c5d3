#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <array>
#include <cmath>

#include "proto/failure.h"
#include "proto/kernel_name.h"
#include "proto/text.h"
#include "viewer_cli/analysis/counter_tables.h"
#include "viewer_cli/analysis/device_attributes.h"
#include "viewer_cli/analysis/processes.h"
#include "viewer_cli/analysis/wording.h"

namespace klt::viewer {
namespace {

// As Nsight Compute spells them. It scales no counts of instructions, cycles or sectors.
ShownUnit Scaled(const std::string& unit, double largest) {
  constexpr std::array kPrefixes = {"", "K", "M", "G", "T"};
  constexpr std::array kTimes = {"ns", "us", "ms", "s"};
  const bool is_time = unit == "ns";
  if (!is_time && unit != "hz" && !unit.starts_with("byte")) return {unit};
  size_t step = 0;
  double size = 1;
  while (largest >= size * 1000 && step + 1 < (is_time ? kTimes.size() : kPrefixes.size())) {
    ++step;
    size *= 1000;
  }
  return {is_time ? kTimes[step] : kPrefixes[step] + unit, size};
}

absl::Status AddSelected(const std::string& pattern, const MetricView& all, MetricView& view) {
  std::vector<std::string> candidates;
  bool is_found = false;
  try {
    const bool is_expression = pattern.starts_with("regex:");
    const KernelFilter expression(is_expression ? pattern : "");
    for (const auto& [name, unit] : all) {
      candidates.insert(candidates.end(), {name, name.substr(0, name.find('.'))});
      if (is_expression ? expression.Matches(name) : (name + ".").starts_with(pattern + ".")) {
        view[name] = unit;
        is_found = true;
      }
    }
  } catch (const Failure& failure) {
    return absl::InvalidArgumentError(absl::StrCat("--metrics: ", failure.what()));
  }
  if (is_found) return absl::OkStatus();
  return absl::NotFoundError("--metrics: '" + pattern + "' was not recorded; the nearest is " +
                             Nearest(pattern, candidates) +
                             ". `kernelight record --metrics` takes others.");
}

bool IsAbove100(double value, const ShownUnit& unit) { return unit.name == "%" && value > 100; }

Cell ValueCell(double value, const ShownUnit& unit) {
  return std::isfinite(value) ? Cell(value / unit.size) : Cell();
}

Cell TextCell(double value, const ShownUnit& unit) {
  if (!std::isfinite(value)) return {};
  return absl::StrCat(IsAbove100(value, unit) ? "!" : "", NumberText(value / unit.size),
                      unit.name.empty() ? "" : " ", unit.name);
}

std::map<std::string_view, double> ValuesOf(const Trace& trace, const Counters& launch) {
  std::map<std::string_view, double> values;
  const std::vector<MetricInfo>& metrics = trace.metric_lists[launch.metric_list];
  for (size_t i = 0; i < metrics.size(); ++i) values[metrics[i].name] = launch.values[i];
  return values;
}

Table EmptyTable() {
  return {.name = "metrics",
          .columns = {{"", "", "pid", Kind::kId},
                      {"", "", "rank", Kind::kId},
                      {"", "Launch", "launch", Kind::kId},
                      {"", "Kernel", "kernel", Kind::kKernel},
                      {"Metric", "Metric", "metric"},
                      {"", "Unit", "unit"},
                      {"", "Value", "value", Kind::kNumber},
                      {"Value", "", "", Kind::kNumber}}};
}

// Returns whether some ratio is above 100%.
bool AddRows(const Trace& trace, const Counters& launch, const MetricView& view, Table& table) {
  const std::vector<MetricInfo>& metrics = trace.metric_lists[launch.metric_list];
  bool any_marked = false;
  for (size_t i = 0; i < metrics.size(); ++i) {
    const auto shown = view.find(metrics[i].name);
    if (shown == view.end()) continue;
    const ShownUnit& unit = shown->second;
    const double value = launch.values[i];
    any_marked = any_marked || IsAbove100(value, unit);
    table.rows.push_back({Count(trace.processes[launch.process].info.pid),
                          RankOf(trace.processes[launch.process]), Count(launch.launch),
                          trace.KernelName(launch.kernel), metrics[i].name, unit.name,
                          ValueCell(value, unit), TextCell(value, unit)});
  }
  return any_marked;
}

Cell CapabilityOf(const Process& process, uint32_t device) {
  if (!process.devices.contains(device)) return {};
  const auto major = AttributeOf(process.devices.at(device), Attribute::kComputeMajor);
  const auto minor = AttributeOf(process.devices.at(device), Attribute::kComputeMinor);
  return major && minor ? Cell(absl::StrCat(*major, ".", *minor)) : Cell();
}

// The cells that follow the ID. `stream` is absent if the launch's own record was lost.
std::vector<Cell> NsightLabels(const Trace& trace, const Counters& launch,
                               const std::optional<StreamKey>& stream) {
  const Process& process = trace.processes[launch.process];
  const std::string program = process.info.arguments.empty() ? "" : process.info.arguments[0];
  const LaunchShape& shape = trace.kernels[launch.kernel].shape;
  const auto size = [](const Dim3& dimensions) {
    return dimensions[0] == 0 ? Cell() : Cell("(" + absl::StrJoin(dimensions, ", ") + ")");
  };
  return {Count(process.info.pid),
          program.substr(program.rfind('/') + 1),
          process.info.host,
          Demangle(trace.KernelName(launch.kernel)),
          stream ? Count(stream->context) : Cell(),
          stream ? Count(stream->id) : Cell(),
          size(shape.block),
          size(shape.grid),
          Count(launch.device),
          CapabilityOf(process, launch.device)};
}

}  // namespace

absl::StatusOr<MetricView> ViewOfMetrics(const Trace& trace,
                                         const std::vector<std::string>& patterns, bool scales) {
  MetricView all;
  for (const Counters& launch : trace.counters) {
    const std::vector<MetricInfo>& metrics = trace.metric_lists[launch.metric_list];
    for (size_t i = 0; i < metrics.size(); ++i) {
      const double value = scales && std::isfinite(launch.values[i]) ? launch.values[i] : 0;
      const ShownUnit unit = Scaled(metrics[i].unit, std::abs(value));
      ShownUnit& largest = all.try_emplace(metrics[i].name, unit).first->second;
      if (unit.size > largest.size) largest = unit;
    }
  }
  if (patterns.empty()) return all;
  MetricView view;
  for (const std::string& pattern : patterns) {
    if (absl::Status status = AddSelected(pattern, all, view); !status.ok()) return status;
  }
  return view;
}

Table RawCounters(const Trace& trace, const MetricView& view) {
  Table table = EmptyTable();
  for (const Counters& launch : trace.counters) AddRows(trace, launch, view, table);
  return table;
}

std::vector<Table> RawCountersByLaunch(const Trace& trace, const MetricView& view) {
  std::vector<Table> tables;
  for (const Counters& launch : trace.counters) {
    Table& table = tables.emplace_back(EmptyTable());
    table.title =
        absl::StrCat(FunctionName(trace.KernelName(launch.kernel)), ", launch ", launch.launch);
    if (trace.processes.size() > 1) {
      absl::StrAppend(&table.title, " of ", ProcessLabel(trace.processes[launch.process]));
    }
    table.notes = {"By kernel replay: " + CountOf(launch.passes, "pass", "passes") +
                   ", caches not flushed."};
    if (AddRows(trace, launch, view, table)) table.notes.emplace_back(kAbove100Note);
  }
  return tables;
}

Table TransposedCounters(const Trace& trace, const MetricView& view) {
  Table table{.name = "launches",
              .columns = {{"Kernel", "Kernel", "kernel", Kind::kKernel},
                          {"Launch", "Launch", "launch", Kind::kId},
                          {trace.processes.size() > 1 ? "PID" : "", "PID", "pid", Kind::kId},
                          RankColumn()}};
  for (const auto& [name, unit] : view) {
    const std::string heading = unit.name.empty() ? name : absl::StrCat(name, " (", unit.name, ")");
    table.columns.insert(table.columns.end(),
                         {{name, "", "", Kind::kNumber}, {"", heading, name, Kind::kNumber}});
  }
  for (const Counters& launch : trace.counters) {
    const Process& process = trace.processes[launch.process];
    std::vector<Cell> row = {trace.KernelName(launch.kernel), Count(launch.launch),
                             Count(process.info.pid), RankOf(process)};
    const std::map<std::string_view, double> values = ValuesOf(trace, launch);
    for (const auto& [name, unit] : view) {
      const double value = values.contains(name) ? values.at(name) : NAN;
      row.insert(row.end(), {TextCell(value, unit), ValueCell(value, unit)});
      if (IsAbove100(value, unit)) table.notes = {kAbove100Note};
    }
    table.rows.push_back(std::move(row));
  }
  return table;
}

Table MetricUnits(const MetricView& view) {
  Table table{.name = "units", .columns = {{.key = "metric"}, {.key = "unit"}}};
  for (const auto& [name, unit] : view) table.rows.push_back({name, unit.name});
  return table;
}

Table NsightRawPage(const Trace& trace, const MetricView& view) {
  Table table;
  for (const char* heading : {"ID", "Process ID", "Process Name", "Host Name", "Kernel Name",
                              "Context", "Stream", "Block Size", "Grid Size", "Device", "CC"}) {
    table.columns.push_back({.csv = heading});
  }
  table.rows.emplace_back(table.columns.size());
  for (const auto& [name, unit] : view) {
    table.columns.push_back({.csv = name});
    table.rows[0].emplace_back(unit.name);
  }
  std::map<CallKey, std::optional<StreamKey>> streams;
  for (const Counters& launch : trace.counters) streams[{launch.process, launch.correlation}];
  for (const GpuWork& item : trace.work) {
    const auto found = streams.find(trace.KeyOf(item));
    if (found != streams.end()) found->second = trace.streams[item.stream].key;
  }
  for (const Counters& launch : trace.counters) {
    std::vector<Cell> row =
        NsightLabels(trace, launch, streams[{launch.process, launch.correlation}]);
    row.insert(row.begin(), Count(table.rows.size() - 1));
    const std::map<std::string_view, double> values = ValuesOf(trace, launch);
    for (const auto& [name, unit] : view) {
      if (!values.contains(name)) {
        row.emplace_back();
      } else {
        row.push_back(std::isfinite(values.at(name)) ? ValueCell(values.at(name), unit) : "n/a");
      }
    }
    table.rows.push_back(std::move(row));
  }
  return table;
}

}  // namespace klt::viewer
