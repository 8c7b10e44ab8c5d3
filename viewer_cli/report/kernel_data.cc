#include "viewer_cli/report/kernel_data.h"

#include <absl/strings/str_cat.h>

#include <map>
#include <memory>
#include <set>

#include "common/base/kernel_name.h"
#include "common/base/text.h"
#include "viewer_cli/analysis/comparison/comparison_tables.h"
#include "viewer_cli/analysis/sections/conditions.h"
#include "viewer_cli/model/processes.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/render/occupancy_picture.h"
#include "viewer_cli/report/section_data.h"
#include "viewer_cli/report/source_data.h"
#include "viewer_cli/report/summary_data.h"
#include "viewer_cli/report/table_data.h"

namespace klt::viewer::report {
namespace {

// Beyond the first launch of each kernel, which is always shown.
constexpr size_t kMostFurtherLaunches = 200;
constexpr size_t kMostWithOccupancy = 300;

struct KernelParts {
  std::vector<Json> launches{};
  Json overview{};  // Of the first launch.
  Json occupancy{};
  Json time_change{};
  std::shared_ptr<const LaunchDetails> before{};  // The first profiled launch of its match.
};

void FindBaselines(const Baseline& baseline, const KernelIndex& kernels,
                   std::vector<KernelParts>& parts) {
  const KernelIndex old_kernels(baseline.trace);
  std::map<std::optional<size_t>, std::shared_ptr<const LaunchDetails>> old_launches;
  ForEachLaunchDetails(baseline.trace, *SelectSections({}), [&](const LaunchDetails& launch) {
    auto& first = old_launches[old_kernels.NumberOf(launch.counters->kernel)];
    if (first == nullptr) first = std::make_shared<LaunchDetails>(launch);
  });
  const auto find = [](const KernelIndex& index, const comparison::KernelRuns& kernel) {
    return index.Find(kernel.symbol, kernel.shape, kernel.code_variant);
  };
  Table times = TimeTable(baseline.comparison, comparison::Extent::kAllChanges);
  const std::vector<std::vector<Cell>> rows = std::move(times.rows);
  std::set<size_t> by_hand;
  for (size_t i = 0; i < rows.size(); ++i) {
    const comparison::KernelChange& change = baseline.comparison.kernels[i];
    const std::optional<size_t> number = find(kernels, *change.match.after);
    // A kernel can have a match by its name as well as the one that was asked for.
    if (!number || by_hand.contains(*number)) continue;
    if (change.match.by == comparison::MatchedBy::kHand) by_hand.insert(*number);
    times.rows = {rows[i]};
    parts[*number].time_change = TableData(times, kernels);
    parts[*number].before = old_launches[find(old_kernels, *change.match.before)];
  }
}

std::string LaunchLabel(const Trace& trace, const LaunchDetails& launch) {
  std::string label = launch.counters->method == CounterMethod::kSampled
                          ? "Samples"
                          : absl::StrCat("Launch ", launch.launch);
  if (trace.processes.size() == 1) return label;
  return label + " of " + ProcessLabel(trace.processes[launch.counters->process]);
}

Json ContextData(const Trace& trace, const LaunchDetails& launch) {
  const Counters& counters = *launch.counters;
  const std::string process = ProcessLabel(trace.processes[counters.process]);
  return std::vector<std::vector<std::string>>{
      counters.is_group() || counters.method == CounterMethod::kSampled
          ? TextList{"Of", process}
          : TextList{"Launch", absl::StrCat(launch.launch, " of ", process)},
      {"GPU", absl::StrCat(launch.device, launch.gpu.empty() ? "" : ", ", launch.gpu)},
      {"Counters", MethodWords(counters)},
      {"Conditions", Join(launch.conditions, " ")}};
}

Json OverviewData(const LaunchDetails& launch, const Json& hottest_line) {
  Json roofline;
  for (const ShownSection& section : launch.sections) {
    if (section.roofline) roofline = RooflineData(*section.roofline);
  }
  return Json::Object({{"verdict", launch.summary.verdict},
                       {"summary", launch.summary.text},
                       {"roofline", roofline},
                       {"hottestLine", hottest_line}});
}

void AddLaunches(const Subject& subject, const KernelIndex& kernels, HtmlFile& file,
                 std::vector<KernelParts>& parts, std::vector<std::string>& omissions) {
  const Model& trace = subject.trace;
  SourceWriter sources(subject);
  size_t further = 0;
  const auto add = [&](const LaunchDetails& launch) {
    KernelParts& own = parts[kernels.NumberOf(launch.counters->kernel)];
    if (!own.launches.empty() && ++further > kMostFurtherLaunches) return;
    const SourceData source = sources.DataOf(*launch.counters);
    if (own.launches.empty()) own.overview = OverviewData(launch, source.hottest_line);
    const std::string name = absl::StrCat("launch-", launch.counters - trace.counters.data());
    own.launches.push_back(Json::Object({{"part", name}, {"label", LaunchLabel(trace, launch)}}));
    const LaunchDetails* before = own.before.get();
    const Json data = Json::Object(
        {{"summary", launch.summary.text},
         {"cache", launch.summary.cache_text},
         {"context", ContextData(trace, launch)},
         {"ranges", launch.ranges},
         {"callers", launch.callers},
         {"before", before == nullptr ? Json()
                                      : Json::Object({{"kernel", PageKernelName(before->kernel)},
                                                      {"launch", before->launch},
                                                      {"summary", before->summary.text}})},
         {"sections", SectionsData(launch, before, kernels, subject.shows_source)},
         {"source", source.listing},
         {"raw",
          RawData(trace, launch, before != nullptr ? &subject.baseline->trace : nullptr, before)}});
    file.AddPart(name, data.text());
  };
  ForEachLaunchDetails(trace, *SelectSections({}), add, subject.source_folders);
  if (further > kMostFurtherLaunches) {
    omissions.push_back(
        CountOf(further - kMostFurtherLaunches, "profiled launch is", "profiled launches are") +
        " left out, each of a kernel that has another shown. -k, --nvtx and --time choose "
        "launches.");
  }
}

void AddOccupancies(const Trace& trace, const KernelIndex& kernels, HtmlFile& file,
                    std::vector<KernelParts>& parts) {
  const absl::StatusOr<OccupancyReport> report = OccupancyOf(trace, {}, kMostWithOccupancy);
  if (!report.ok()) return;
  std::set<size_t> done;
  for (const KernelOccupancy& kernel : report->kernels) {
    const std::optional<size_t> number = kernels.Find(*kernel.kernel, kernel.shape, std::nullopt);
    if (!number || *number >= kMostWithOccupancy || kernels.entries()[*number].is_profiled ||
        !done.insert(*number).second) {
      continue;
    }
    const std::string name = absl::StrCat("occupancy-", *number);
    file.AddPart(name, Json::Object({{"headline", OccupancyHeadline(kernel)},
                                     {"limits", TableData(LimitsTable(kernel), kernels)},
                                     {"curves", Json::Each(CurvesOf(kernel), CurveData)}})
                           .text());
    parts[*number].occupancy = name;
  }
}

Json FactsData(const Kernel& kernel, const KernelIndex::Entry& entry) {
  const LaunchShape& shape = kernel.shape;
  std::vector<std::vector<std::string>> facts;
  const auto add = [&](const char* label, const std::string& text) {
    if (!text.empty()) facts.push_back({label, text});
  };
  if (entry.launches > 0 || !entry.is_group)
    add("Launches", NumberText(static_cast<double>(entry.launches)));
  if (entry.times) add("Total", DurationText(static_cast<double>(entry.times->total)));
  if (entry.times && entry.launches > 1) add("Median", DurationText(entry.times->median));
  add("Grid", DimensionsText(shape.grid));
  add("Block", DimensionsText(shape.block));
  if (SizeOf(shape.cluster) > 1) add("Cluster", DimensionsText(shape.cluster));
  if (shape.registers_per_thread > 0) {
    add("Registers", NumberText(shape.registers_per_thread));
    add("Shared memory", BytesText(1.0 * shape.static_shared_bytes + shape.dynamic_shared_bytes));
  }
  if (kernel.code_variant > 0) add("Code variant", NumberText(kernel.code_variant));
  return facts;
}

}  // namespace

Json AddKernels(const Subject& subject, const KernelIndex& kernels, HtmlFile& file,
                std::vector<std::string>& omissions) {
  const Trace& trace = subject.trace;
  std::vector<KernelParts> parts(kernels.entries().size());
  if (subject.baseline != nullptr) FindBaselines(*subject.baseline, kernels, parts);
  AddLaunches(subject, kernels, file, parts, omissions);
  AddOccupancies(trace, kernels, file, parts);

  // A long name can come in thousands of shapes.
  std::map<uint32_t, size_t> name_numbers;
  std::vector<Json> names;
  const Json list = Json::Each(kernels.entries(), [&](const KernelIndex::Entry& entry) {
    const Kernel& kernel = trace.kernels[entry.kernel];
    const auto [name, is_new] = name_numbers.try_emplace(kernel.name, names.size());
    if (const std::string& symbol = trace.texts[kernel.name]; is_new) {
      names.push_back(Json::Object({{"brief", PageKernelName(symbol)},
                                    {"full", Demangle(symbol)},
                                    {"selector", JoinWords({FunctionName(symbol)})},
                                    {"comments", CommentsData(trace, symbol)}}));
    }
    const KernelParts& own = parts[kernels.NumberOf(entry.kernel)];
    return Json::Object({{"name", name->second},
                         {"isGraph", kernel.whole_graph != 0 || entry.is_group},
                         {"totalNs", entry.times ? Json(entry.times->total) : Json()},
                         {"facts", FactsData(kernel, entry)},
                         {"launches", own.launches},
                         {"overview", own.overview},
                         {"occupancy", own.occupancy},
                         {"timeChange", own.time_change}});
  });
  return Json::Object({{"names", names}, {"list", list}});
}

}  // namespace klt::viewer::report
