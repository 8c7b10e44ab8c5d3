#include "viewer_cli/analysis/sections/details.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include "proto/kernel_name.h"
#include "proto/text.h"
#include "viewer_cli/analysis/sections/derived_values.h"
#include "viewer_cli/analysis/submissions.h"
#include "viewer_cli/analysis/wording.h"
#include "viewer_cli/symbols/launching_frame.h"

namespace klt::viewer {
namespace {

constexpr auto kSections = std::to_array<SectionKind>({
    {"SpeedOfLight", "Speed of light", SpeedOfLightSection},
    {"SpeedOfLight_RooflineChart", "Roofline", RooflineSection},
    {"ComputeWorkloadAnalysis", "Compute workload", ComputeWorkloadSection},
    {"MemoryWorkloadAnalysis", "Memory workload", MemoryWorkloadSection},
    {"SchedulerStats", "Schedulers", SchedulerSection},
    {"WarpStateStats", "Warp states", WarpStateSection},
    {"InstructionStats", "Instructions", InstructionSection},
    {"LaunchStats", "Launch", LaunchSection},
    {"Occupancy", "Occupancy", OccupancySection},
    {"WorkloadDistribution", "Workload distribution", DistributionSection},
    {"SourceCounters", "Source counters", SourceCountersSection},
    {"PmSampling", "PM sampling", nullptr},
    {"Nvlink", "NVLink", nullptr},
    {"NumaAffinity", "NUMA affinity", nullptr},
});

std::string Folded(std::string_view name) {
  std::string folded;
  for (const unsigned char letter : name) {
    if (std::isalnum(letter) != 0) folded += static_cast<char>(std::tolower(letter));
  }
  return folded;
}

const SectionKind* FindSection(std::string_view name) {
  const std::string wanted = Folded(name);
  const SectionKind* best = nullptr;
  size_t earliest = std::string::npos;
  for (const SectionKind& kind : kSections) {
    const size_t place = std::min(Folded(kind.name).find(wanted), Folded(kind.title).find(wanted));
    if (place < earliest && !wanted.empty()) {
      earliest = place;
      best = &kind;
    }
  }
  return best;
}

struct Context {
  TextList ranges{};
  const Call* call = nullptr;
};

std::map<CallKey, Context> ContextsOf(const Trace& trace) {
  std::map<CallKey, Context> contexts;
  for (const Counters& launch : trace.counters) contexts[{launch.process, launch.correlation}];
  ForEachWithRanges(trace, [&](const Submission& submission, std::span<const size_t> open) {
    const auto found = contexts.find(trace.KeyOf(*submission.call));
    if (found == contexts.end()) return;
    found->second = {.call = submission.call};
    for (const size_t i : open) found->second.ranges.push_back(RangeName(trace, trace.ranges[i]));
  });
  return contexts;
}

TextList CallersOf(const Trace& trace, const Call& call, const std::string& kernel,
                   Symbolizer& symbolizer) {
  TextList callers;
  for (const SourceFrame& frame : LaunchingFrames(trace, call, kernel, symbolizer)) {
    const std::string& path = frame.line != 0 ? frame.file : trace.modules[frame.code.module].path;
    const std::string file = path.substr(path.rfind('/') + 1);
    const std::string place = frame.line != 0
                                  ? absl::StrCat(file, ":", frame.line)
                                  : absl::StrCat(file, "+0x", absl::Hex(frame.code.address));
    callers.push_back(
        frame.symbol.empty() ? place : absl::StrCat(FunctionName(frame.symbol), " (", place, ")"));
    if (frame.symbol == "main") break;
  }
  std::reverse(callers.begin(), callers.end());
  return callers;
}

struct KernelUse {
  int64_t total_ns = 0;
  bool was_traced = false;
};

std::vector<KernelUse> UsesOf(const Trace& trace) {
  std::vector<KernelUse> uses(trace.kernels.size());
  for (const GpuWork& item : trace.work) {
    if (!item.is_kernel || item.timing == Timing::kUntimed) continue;
    uses[item.detail].total_ns += item.time.duration_ns();
    if (item.timing == Timing::kTraced) uses[item.detail].was_traced = true;
  }
  return uses;
}

std::string AbsenceOf(const Section& section) {
  size_t figures = 0;
  size_t lacking = 0;
  for (const FigureGroup& group : section.groups) {
    for (const Figure& figure : group.figures) {
      ++figures;
      if (figure.amount.presence == Presence::kNotCollected) ++lacking;
    }
  }
  if (lacking == 0) return "";
  if (lacking == figures) return "Not collected. Record with --set detailed.";
  return "Record with --set detailed for " + CountOf(lacking, "more value.", "more values.");
}

ShownSection Fill(const SectionKind& kind, const LaunchValues& values) {
  if (kind.fill == nullptr) return {{}, &kind, {}, "Kernelight cannot collect this yet."};
  ShownSection section{kind.fill(values), &kind};
  section.absence = AbsenceOf(section);
  return section;
}

void AddOccupancy(const LaunchShape& shape, const DeviceInfo& device,
                  const absl::StatusOr<Occupancy>& occupancy, ShownSection& section) {
  if (!occupancy.ok()) {
    section.notes.push_back("No theoretical occupancy: " +
                            std::string(occupancy.status().message()));
    return;
  }
  for (const Resource resource :
       {Resource::kBlockSize, Resource::kRegisters, Resource::kSharedBytes}) {
    if (const auto curve = CurveOver(resource, shape, device, /*barriers=*/1))
      section.curves.push_back(*curve);
  }
  if (occupancy->is_shared_config_assumed) {
    section.notes.emplace_back(
        "The shared memory carve-out is known only from a launch that was not replayed. The "
        "largest is assumed.");
  }
}

LaunchDetails DetailsOf(const Trace& trace, const Counters& launch, bool was_traced,
                        const std::vector<const SectionKind*>& sections) {
  const Process& process = trace.processes[launch.process];
  const DeviceInfo device =
      process.devices.contains(launch.device) ? process.devices.at(launch.device) : DeviceInfo{};
  LaunchShape shape = trace.kernels[launch.kernel].shape;
  if (!was_traced) shape.shared_config_bytes = 0;
  const absl::StatusOr<Occupancy> occupancy = CalculateOccupancy(shape, device);

  LaunchValues values;
  const std::vector<MetricInfo>& metrics = trace.metric_lists[launch.metric_list];
  for (size_t i = 0; i < metrics.size(); ++i)
    values.Set(metrics[i].name, metrics[i].unit, {launch.values[i]});
  values.ResolveSets();
  DeriveValues(shape, device, occupancy.ok() ? &*occupancy : nullptr, values);

  LaunchDetails details{.kernel = trace.KernelName(launch.kernel),
                        .launch = launch.launch,
                        .pid = process.info.pid,
                        .device = launch.device,
                        .gpu = device.name,
                        .shape = shape,
                        .passes = launch.passes,
                        .summary = Summarise(values)};
  for (const SectionKind* kind : sections) {
    ShownSection& section = details.sections.emplace_back(Fill(*kind, values));
    if (kind->fill == OccupancySection) AddOccupancy(shape, device, occupancy, section);
  }
  return details;
}

// Every table starts with the launch that a row is of.
Table TableOf(const char* name, std::initializer_list<const char*> keys) {
  Table table{
      .name = name,
      .columns = {
          {"", "kernel", "kernel", Kind::kKernel}, {"", "launch", "launch"}, {"", "pid", "pid"}}};
  for (const char* key : keys) table.columns.push_back({"", key, key});
  return table;
}

void AddRow(const LaunchDetails& launch, std::initializer_list<Cell> cells, Table& table) {
  std::vector<Cell> row = {launch.kernel, Count(launch.launch), Count(launch.pid)};
  row.insert(row.end(), cells);
  row.resize(table.columns.size());
  table.rows.push_back(std::move(row));
}

const char* StatusOf(const Figure& figure) {
  constexpr std::array kNames = {"ok", "undefined", "not_collected", "unavailable"};
  return figure.is_above_100() ? "above_100" : kNames[static_cast<size_t>(figure.amount.presence)];
}

}  // namespace

absl::StatusOr<std::vector<const SectionKind*>> SelectSections(
    const std::vector<std::string>& names) {
  std::set<const SectionKind*> chosen;
  TextList known;
  for (const SectionKind& kind : kSections) {
    known.emplace_back(kind.name);
    if (names.empty()) chosen.insert(&kind);
  }
  for (const std::string& name : names) {
    const SectionKind* kind = FindSection(name);
    if (kind == nullptr) {
      return absl::InvalidArgumentError("--section: there is no section '" + name +
                                        "'. The sections are " + Join(known, ", ") + ".");
    }
    chosen.insert(kind);
  }
  return std::vector(chosen.begin(), chosen.end());
}

void ForEachLaunchDetails(const Trace& trace, const std::vector<const SectionKind*>& sections,
                          const std::function<void(const LaunchDetails&)>& visit) {
  const std::vector<KernelUse> uses = UsesOf(trace);
  std::multimap<int64_t, const Counters*, std::greater<>> by_cost;
  for (const Counters& launch : trace.counters)
    by_cost.emplace(uses[launch.kernel].total_ns, &launch);
  const std::map<CallKey, Context> contexts = ContextsOf(trace);
  Symbolizer symbolizer(trace);
  for (const auto& [cost, launch] : by_cost) {
    LaunchDetails details = DetailsOf(trace, *launch, uses[launch->kernel].was_traced, sections);
    const Context& context = contexts.at({launch->process, launch->correlation});
    details.ranges = context.ranges;
    if (context.call != nullptr)
      details.callers = CallersOf(trace, *context.call, details.kernel, symbolizer);
    visit(details);
  }
}

std::vector<Table> DetailsTables(const Trace& trace,
                                 const std::vector<const SectionKind*>& sections, bool explains) {
  Table launches =
      TableOf("launches", {"device", "gpu", "grid", "block", "passes", "verdict", "cause",
                           "fitted_in_l2", "summary", "nvtx_stack", "cpu_stack"});
  Table metrics = TableOf(
      "metrics", {"section", "group", "label", "metric", "unit", "value", "status", "meaning"});
  if (!explains) metrics.columns.pop_back();
  Table notes = TableOf("notes", {"section", "note"});
  ForEachLaunchDetails(trace, sections, [&](const LaunchDetails& launch) {
    const LaunchSummary& summary = launch.summary;
    AddRow(launch,
           {Count(launch.device), launch.gpu, DimensionsText(launch.shape.grid),
            DimensionsText(launch.shape.block), Count(launch.passes), Maybe(summary.verdict),
            Maybe(summary.cause), Maybe(summary.fitted_in_l2), summary.text, launch.ranges,
            launch.callers},
           launches);
    for (const ShownSection& section : launch.sections) {
      for (const FigureGroup& group : section.groups) {
        for (const Figure& figure : group.figures) {
          AddRow(launch,
                 {section.kind->name, group.title, figure.label, figure.metric, figure.unit,
                  Maybe(figure.amount.optional()), StatusOf(figure),
                  figure.meaning.empty() ? group.meaning : figure.meaning},
                 metrics);
        }
      }
      for (const std::string& note : section.notes)
        AddRow(launch, {section.kind->name, note}, notes);
      if (!section.absence.empty()) AddRow(launch, {section.kind->name, section.absence}, notes);
    }
  });
  return {std::move(launches), std::move(metrics), std::move(notes)};
}

}  // namespace klt::viewer
