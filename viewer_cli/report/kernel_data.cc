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
#include "viewer_cli/report/kernel_names.h"
#include "viewer_cli/report/moment_data.h"
#include "viewer_cli/report/raw_data.h"
#include "viewer_cli/report/section_data.h"
#include "viewer_cli/report/shown_launches.h"
#include "viewer_cli/report/source_data.h"
#include "viewer_cli/report/summary_data.h"
#include "viewer_cli/report/table_data.h"
#include "viewer_cli/trace/counted_work.h"

namespace klt::viewer::report {
namespace {

constexpr size_t kMostWithOccupancy = 300;
constexpr size_t kMostLaunchingLines = 5;

struct KernelParts {
  std::vector<Json> launches{};
  Json overview{};  // Of the first launch, which has all its counters if any has.
  std::optional<std::string> occupancy{};
  std::string why_no_occupancy{};
  Json time_change{};
  std::shared_ptr<const LaunchDetails> before{};  // The first profiled launch of its match.
};

void FindBaselines(const Baseline& baseline, const KernelIndex& kernels, const ShownLaunches& shown,
                   std::vector<KernelParts>& parts) {
  const KernelIndex old_kernels(baseline.trace);
  const std::vector<const Counters*> old_firsts = FirstLaunches(baseline.trace, old_kernels);
  std::vector<const Counters*> befores(parts.size());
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
    const std::optional<size_t> old = find(old_kernels, *change.match.before);
    befores[*number] = old && shown.firsts[*number] != nullptr ? old_firsts[*old] : nullptr;
  }
  std::vector<const Counters*> wanted = befores;
  std::erase(wanted, nullptr);
  size_t number = 0;
  ForEachLaunchDetails(baseline.trace, wanted, *SelectSections({}), [&](const LaunchDetails& old) {
    while (befores[number] == nullptr) ++number;
    parts[number++].before = std::make_shared<LaunchDetails>(old);
  });
}

std::string LaunchLabel(const Trace& trace, const LaunchDetails& launch) {
  std::string label = launch.counters->method == CounterMethod::kSampled
                          ? "Samples"
                          : absl::StrCat("Launch ", launch.launch);
  if (IsPartial(*launch.counters)) label += " (partial)";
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

void AddLaunches(const Subject& subject, const KernelIndex& kernels, const ShownLaunches& shown,
                 HtmlFile& file, std::vector<KernelParts>& parts) {
  const Model& trace = subject.trace;
  if (trace.counters.empty()) return;
  SourceWriter sources(subject);
  RawWriter raw(subject);
  const auto add = [&](const LaunchDetails& launch) {
    KernelParts& own = parts[kernels.NumberOf(launch.counters->kernel)];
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
                                      : Json::Object({{"kernel", kernels.NameOf(before->kernel)},
                                                      {"launch", before->launch},
                                                      {"summary", before->summary.text}})},
         {"sections", SectionsData(launch, before, kernels, subject.shows_source)},
         {"source", source.listing},
         {"raw", raw.DataOf(*launch.counters, before != nullptr ? before->counters : nullptr)}});
    file.AddPart(name, data.text());
  };
  ForEachLaunchDetails(trace, shown.launches, *SelectSections({}), add, subject.source_folders);
}

void AddOccupancies(const Trace& trace, const KernelIndex& kernels, HtmlFile& file,
                    std::vector<KernelParts>& parts) {
  const absl::StatusOr<OccupancyReport> report = OccupancyOf(trace, {}, kMostWithOccupancy);
  for (size_t number = 0; number < parts.size(); ++number) {
    parts[number].why_no_occupancy =
        number >= kMostWithOccupancy
            ? absl::StrCat("A report has it for the ", kMostWithOccupancy,
                           " costliest shapes. `kernelight occupancy` has it for all.")
        : !report.ok()
            ? absl::StrCat("`kernelight occupancy` cannot work it out: ", report.status().message())
            : "The trace lacks this kernel's registers, or its GPU's limits.";
  }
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
  if (entry.graph_launches > 0)
    add("In graphs", NumberText(static_cast<double>(entry.graph_launches)));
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

// How to record the counters of a kernel that has none.
Json AdviceData(const Trace& trace, const KernelIndex::Entry& entry) {
  const std::string& symbol = trace.KernelName(entry.kernel);
  std::vector<std::vector<std::string>> advice;
  const auto add = [&](const char* text, const std::string& options) {
    advice.push_back({text, "kernelight record " + options + " -- PROGRAM"});
  };
  if (trace.kernels[entry.kernel].whole_graph != 0) {
    add("This CUDA graph was traced whole. To see its kernels:", "--cuda-graph-trace node");
  } else if (WaitsForPeers(symbol)) {
    add("This kernel has no counters, and cannot be replayed for them, since it waits for other "
        "GPUs. To sample them:",
        "--sample-counters");
  } else {
    add("This kernel has no counters in this trace. To learn what limits it:",
        "--set full -k " + JoinWords({FunctionName(symbol)}));
    if (entry.graph_launches > 0)
      add("If `record` says that its graph has to run untouched:", "--sample-counters");
  }
  return advice;
}

Json LeftOutAdvice(const KernelIndex& kernels, const std::string& symbol,
                   const LaunchShape& shape) {
  // -k does not know the words with which the page tells kernels of one name apart.
  const std::string shown = kernels.NameOf(symbol);
  const std::string name =
      absl::StrCat(shown == PageKernelName(symbol) ? shown : symbol, "@",
                   DimensionsText(shape.grid), "/", DimensionsText(shape.block));
  return std::vector<TextList>{
      {"This report leaves out the sampled counters of this shape. To see them:",
       "kernelight details -k " + JoinWords({name}) + " TRACE"}};
}

// The calls and the work of a group, or of a launch without times. They have no bar of their own.
Json MomentOfCalls(const Model& trace, const GroupWork& groups, const KernelIndex::Entry& entry) {
  if (entry.times) return {};
  std::vector<GpuWork> work;
  const auto counters = std::ranges::find(trace.counters, entry.kernel, &Counters::kernel);
  if (entry.work != kNoEvent) {
    work.push_back(trace.work[entry.work]);
  } else if (counters != trace.counters.end() && IsCountedGroup(*counters)) {
    work = groups.Of(*counters);
  }
  if (work.empty() && counters == trace.counters.end()) return {};
  const CallKey key = work.empty() ? counters->launch_id().first : trace.KeyOf(work.front());
  std::vector<Interval> times;
  for (const GpuWork& item : work) {
    if (item.timing != Timing::kUntimed) times.push_back(item.time);
  }
  if (const uint32_t call = trace.links().Find(key); times.empty() && call != kNoEvent) {
    times.push_back(trace.calls[call].time);
  }
  if (times.empty()) return {};
  return MomentData(diagnosis::MomentOf(trace.processes[key.first],
                                        {std::ranges::min(times, {}, &Interval::start_ns).start_ns,
                                         std::ranges::max(times, {}, &Interval::end_ns).end_ns}));
}

// By the index of its name: the lines nearest to a kernel's launches, the costliest first.
std::map<uint32_t, std::vector<Json>> LaunchingLines(const Flames& flames) {
  const std::optional<Flame>& flame = flames.python ? flames.python : flames.native;
  if (!flame) return {};
  std::map<uint32_t, std::map<FileLine, StackCost>> costs;
  for (const FlameNode& node : flame->nodes) {
    const FileLine& place = node.place.second != 0 ? node.place : flame->nodes[node.parent].place;
    for (const auto& [name, cost] : node.self.work) {
      if (name.is_kernel && place.second != 0) costs[name.id][place].Add(cost);
    }
  }
  std::map<uint32_t, std::vector<Json>> lines;
  for (const auto& [name, by_line] : costs) {
    std::vector<std::pair<FileLine, StackCost>> all(by_line.begin(), by_line.end());
    std::ranges::stable_sort(all, std::greater(),
                             [](const auto& each) { return each.second.gpu_ns; });
    all.resize(std::min(all.size(), kMostLaunchingLines));
    for (const auto& [place, cost] : all) {
      lines[name].push_back(Json::Object({{"file", place.first},
                                          {"line", place.second},
                                          {"launches", cost.operations},
                                          {"ns", cost.gpu_ns}}));
    }
  }
  return lines;
}

// A kernel in all its shapes, as the table of kernels has it.
struct Family {
  uint32_t name = 0;
  std::vector<size_t> shapes{};
  uint64_t launches = 0;
  int64_t total_ns = 0;
};

std::vector<Family> FamiliesOf(const Trace& trace, const KernelIndex& kernels) {
  std::map<uint32_t, Family> by_name;
  for (const KernelIndex::Entry& entry : kernels.entries()) {
    Family& family = by_name[trace.kernels[entry.kernel].name];
    family.name = trace.kernels[entry.kernel].name;
    family.shapes.push_back(kernels.NumberOf(entry.kernel));
    family.launches += entry.launches;
    family.total_ns += entry.times ? entry.times->total : 0;
  }
  std::vector<Family> families;
  families.reserve(by_name.size());
  for (auto& [name, family] : by_name) families.push_back(std::move(family));
  std::ranges::stable_sort(families, std::greater(), &Family::total_ns);
  return families;
}

}  // namespace

Json AddKernels(const Subject& subject, const KernelIndex& kernels, const Flames& flames,
                HtmlFile& file, std::vector<std::string>& omissions) {
  const Model& trace = subject.trace;
  std::vector<KernelParts> parts(kernels.entries().size());
  const ShownLaunches shown = ChooseLaunches(trace, kernels);
  omissions.insert(omissions.end(), shown.omissions.begin(), shown.omissions.end());
  if (subject.baseline != nullptr) FindBaselines(*subject.baseline, kernels, shown, parts);
  AddLaunches(subject, kernels, shown, file, parts);
  AddOccupancies(trace, kernels, file, parts);

  // A long name can come in thousands of shapes.
  std::map<uint32_t, size_t> name_numbers;
  std::map<uint32_t, std::vector<Json>> lines = LaunchingLines(flames);
  const Json names = Json::Each(FamiliesOf(trace, kernels), [&](const Family& family) {
    name_numbers.try_emplace(family.name, name_numbers.size());
    const std::string& symbol = trace.texts[family.name];
    return Json::Object({{"brief", kernels.NameOf(symbol)},
                         {"full", Demangle(symbol)},
                         {"aliases", std::vector{PlainName(QualifiedName(symbol)), symbol}},
                         {"shapes", family.shapes},
                         {"launches", family.launches},
                         {"totalNs", family.total_ns},
                         {"lines", lines[family.name]},
                         {"advice", AdviceData(trace, kernels.entries()[family.shapes.front()])},
                         {"comments", CommentsData(trace, symbol)}});
  });
  const GroupWork groups(trace);
  const Json list = Json::Each(kernels.entries(), [&](const KernelIndex::Entry& entry) {
    const Kernel& kernel = trace.kernels[entry.kernel];
    const KernelParts& own = parts[kernels.NumberOf(entry.kernel)];
    const bool is_group = kernel.whole_graph != 0 || entry.is_group;
    const bool lacks_occupancy = !is_group && !entry.is_profiled && !own.occupancy;
    return Json::Object(
        {{"name", name_numbers[kernel.name]},
         {"isGroup", is_group},
         {"totalNs", entry.times ? Json(entry.times->total) : Json()},
         {"process", entry.work != kNoEvent
                         ? Json(ProcessNumber(trace, trace.KeyOf(trace.work[entry.work]).first))
                         : Json()},
         {"moment", MomentOfCalls(trace, groups, entry)},
         {"facts", FactsData(kernel, entry)},
         {"launches", own.launches},
         {"overview", own.overview},
         {"adviceIfLeftOut", entry.is_profiled && own.launches.empty()
                                 ? LeftOutAdvice(kernels, trace.texts[kernel.name], kernel.shape)
                                 : Json()},
         {"occupancy", own.occupancy},
         {"whyNoOccupancy", lacks_occupancy ? own.why_no_occupancy : ""},
         {"timeChange", own.time_change}});
  });
  return Json::Object({{"names", names}, {"list", list}});
}

}  // namespace klt::viewer::report
