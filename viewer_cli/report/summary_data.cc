#include "viewer_cli/report/summary_data.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>
#include <absl/time/time.h>

#include <map>
#include <set>

#include "common/base/text.h"
#include "viewer_cli/analysis/comparison/comparison_tables.h"
#include "viewer_cli/analysis/limits/limits.h"
#include "viewer_cli/analysis/stats/reports.h"
#include "viewer_cli/model/processes.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/render/diagnosis_formats.h"
#include "viewer_cli/report/moment_data.h"
#include "viewer_cli/report/table_data.h"

namespace klt::viewer::report {
namespace {

using diagnosis::Breakdown;
using diagnosis::Finding;
using diagnosis::Group;
using diagnosis::kParts;
using diagnosis::PartInfo;

std::string DateText(int64_t unix_ns) {
  return absl::FormatTime("%Y-%m-%d %H:%M UTC", absl::FromUnixNanos(unix_ns), absl::UTCTimeZone());
}

Json BreakdownData(const std::string& name, const Breakdown& breakdown, double steps) {
  const auto in_step = [&](int64_t ns) {
    return steps > 0 ? Json(DurationText(ns / steps)) : Json();
  };
  const Shares of_wall = Apportion(breakdown, 1000, /*working_only=*/false);
  const Shares of_working = Apportion(breakdown, 1000, /*working_only=*/true);
  const auto percent = [](int64_t tenths) { return absl::StrFormat("%.1f%%", tenths / 10.0); };
  std::vector<Json> parts;
  int64_t busy_tenths = 0;
  for (size_t i = 0; i < kParts.size(); ++i) {
    const PartInfo& info = kParts[i];
    if (info.group == Group::kBusy) busy_tenths += of_working[i];
    if (!IsListed(info, breakdown, of_wall[i] + of_working[i])) continue;
    parts.push_back(
        Json::Object({{"key", info.key},
                      {"label", info.label},
                      {"group", kGroupTitles[static_cast<size_t>(info.group)]},
                      {"ns", breakdown[info.part]},
                      {"time", DurationText(breakdown[info.part])},
                      {"ofWall", percent(of_wall[i])},
                      {"ofWorking", info.is_working() ? percent(of_working[i]) : Json()},
                      {"inStep", info.is_working() || info.part == diagnosis::Part::kProfiler
                                     ? in_step(breakdown[info.part])
                                     : Json()}}));
  }
  return Json::Object({{"name", name},
                       {"wall", DurationText(breakdown.wall_ns())},
                       {"working", DurationText(breakdown.working_ns())},
                       {"step", in_step(breakdown.working_ns())},
                       {"busy", breakdown.working_ns() > 0 ? percent(busy_tenths) : Json()},
                       {"parts", parts}});
}

// Under -k and --nvtx the diagnosis is of a fuller trace, whose kernels may have other indices.
std::optional<size_t> NumberOf(const std::string& symbol, const LaunchShape& shape, uint32_t index,
                               const Trace& trace, const KernelIndex& kernels) {
  const bool is_same = index < trace.kernels.size() && trace.KernelName(index) == symbol;
  return kernels.Find(symbol, shape,
                      is_same ? std::optional(trace.kernels[index].code_variant) : std::nullopt);
}

Json FindingData(const Finding& finding, const Subject& subject, const KernelIndex& kernels) {
  const auto place = [&](const diagnosis::SourceLine& source) {
    return Json::Object({{"file", source.file},
                         {"line", source.line},
                         {"text", subject.shows_source ? Trim(source.text) : ""}});
  };
  return Json::Object(
      {{"rule", finding.rule},
       {"title", finding.title},
       {"kernel", finding.kernel ? NumberOf(*finding.kernel, finding.shape, finding.kernel_index,
                                            subject.trace, kernels)
                                 : std::nullopt},
       {"kernelName", finding.kernel ? kernels.NameOf(*finding.kernel) : ""},
       {"saved", finding.working_speedup ? SavedText(finding.saved_ns, subject.diagnosis)
                                         : DurationText(finding.saved_ns)},
       {"isHidden", !finding.hidden_by.empty()},
       {"saving", SavingText(finding, subject.diagnosis)},
       {"evidence", finding.evidence},
       {"advice", finding.advice},
       {"model", finding.model},
       {"source", finding.source ? place(*finding.source) : Json()},
       {"related", Json::Each(finding.related, place)},
       {"instruction", finding.instruction},
       {"moment", finding.moment ? MomentData(*finding.moment) : Json()}});
}

// Why the wall time is not the duration that the Session page gives.
std::string WallNote(const Subject& subject) {
  const Trace& trace = subject.trace;
  const std::vector<diagnosis::GpuBreakdown>& gpus = subject.diagnosis.gpus;
  std::map<std::pair<uint32_t, std::optional<uint32_t>>, uint32_t> processes;
  for (uint32_t i = 0; i < trace.processes.size(); ++i) {
    processes[{trace.processes[i].info.pid, trace.processes[i].rank}] = i;
  }
  const ProfilerTime profiler(trace);
  double whole_ns = 0;
  double paused_ns = 0;
  bool has_windows = false;
  for (const diagnosis::GpuBreakdown& gpu : gpus) {
    const uint32_t index = processes[{gpu.pid, gpu.rank}];
    const Process& process = trace.processes[index];
    whole_ns += 1.0 * (process.end_ns - process.info.start_ns) / gpus.size();
    paused_ns += 1.0 * profiler.PausesOf(index).length() / gpus.size();
    has_windows = has_windows || process.info.has_windows;
  }
  const std::string wall = DurationText(static_cast<double>(subject.diagnosis.breakdown.wall_ns()));
  if (gpus.empty() || DurationText(whole_ns) == wall) return "";
  std::vector<std::string> reasons;
  if (paused_ns > 0)
    reasons.push_back(DurationText(paused_ns) + " in which the profiler held it up");
  if (has_windows) reasons.emplace_back("the time outside its capture windows");
  if (!subject.filter_flags.empty())
    reasons.push_back("what " + subject.filter_flags + " does not select");
  if (reasons.empty()) return "";
  return absl::StrCat(gpus.size() > 1 ? "The average process" : "The process", " ran for ",
                      DurationText(whole_ns), ", as Session says. The wall time leaves out ",
                      Join(reasons, ", and "), ".");
}

}  // namespace

Json HeadingData(const Subject& subject) {
  const Trace& trace = subject.trace;
  std::vector<std::string> arguments;
  std::set<std::string> hosts;
  std::set<std::string> gpus;
  uint64_t processes = 0;
  for (const uint32_t index : ProcessesInOrder(trace)) {
    const Process& process = trace.processes[index];
    if (!subject.filter.Keeps(process)) continue;
    ++processes;
    if (arguments.empty()) arguments = process.info.arguments;
    if (!process.info.host.empty()) hosts.insert(process.info.host);
    for (const auto& [number, device] : process.devices) {
      if (!device.name.empty()) gpus.insert(device.name);
    }
  }
  std::vector<std::string> facts;
  if (!gpus.empty()) facts.push_back(ListSome(gpus));
  if (!hosts.empty()) facts.push_back(ListSome(hosts));
  if (processes > 1) facts.push_back(CountOf(processes, "process", "processes"));
  // Some imports have only a clock that starts with their machine.
  if (absl::FromUnixNanos(trace.origin_unix_ns) > absl::UnixEpoch() + absl::Hours(24 * 365 * 30)) {
    facts.push_back(DateText(trace.origin_unix_ns));
  }
  return Json::Object({{"commandLine", JoinWords(arguments)}, {"facts", facts}});
}

Json DiagnosisData(const Subject& subject, const KernelIndex& kernels) {
  const diagnosis::Diagnosis& result = subject.diagnosis;
  const Baseline* baseline = subject.baseline;
  const bool has_baseline = baseline != nullptr && !baseline->diagnosis.gpus.empty();
  const auto gpu_data = [&](const diagnosis::GpuBreakdown& gpu) {
    return BreakdownData(gpu.name, gpu.breakdown, result.steps);
  };
  const auto finding_data = [&](const Finding& finding) {
    return FindingData(finding, subject, kernels);
  };
  const auto sound_data = [&](const diagnosis::SoundKernel& each) {
    return Json::Object(
        {{"kernel", NumberOf(each.kernel, each.shape, each.kernel_index, subject.trace, kernels)},
         {"text", each.text}});
  };
  return Json::Object(
      {{"breakdown",
        result.gpus.empty() ? Json() : BreakdownData("", result.breakdown, result.steps)},
       {"baseline", has_baseline ? BreakdownData("Baseline", baseline->diagnosis.breakdown,
                                                 baseline->diagnosis.steps)
                                 : Json()},
       {"gpus", Json::Each(GpusToShow(result), gpu_data)},
       {"findings", Json::Each(result.findings, finding_data)},
       {"soundKernels", Json::Each(result.sound_kernels, sound_data)},
       {"wallNote", WallNote(subject)},
       {"noFindings", kNoFindings},
       {"notes", result.notes}});
}

Json LimitsData(const Subject& subject, const KernelIndex& kernels) {
  const std::vector<StepLimits> all = FindLimits(subject.trace);
  if (all.empty()) return {};
  const StepLimits& busiest =
      *std::ranges::max_element(all, {}, [](const auto& each) { return each.total.kernel_ns; });
  std::vector<Table> tables;
  std::string sentence;
  const auto add = [&](const char* name, const char* title) {
    Table table = FindReport(name)->Run(subject.trace, {});
    if (table.rows.empty()) return;
    table.title = title;
    sentence = table.notes.front();  // All start with the same.
    table.notes.erase(table.notes.begin());
    tables.push_back(std::move(table));
  };
  add("limit_kern_sum", "Kernels");
  add("limit_module_sum", "Modules");
  if (all.size() > 1) add("limit_sum", "GPUs");
  const std::string counted = DurationText(busiest.total.counted_ns);
  const std::string whole = DurationText(busiest.total.kernel_ns);
  return Json::Object(
      {{"time", DurationText(busiest.total.limit_ns)},
       {"caption", absl::StrCat("For ", counted == whole ? "" : counted + " of ",
                                busiest.steps > 0 ? "a step's " : "the ", whole, " of kernels")},
       {"sentence", sentence},
       {"tables",
        Json::Each(tables, [&](const Table& table) { return TableData(table, kernels); })}});
}

Json ComparisonData(const Baseline& baseline, const KernelIndex& kernels) {
  using comparison::Extent;
  const comparison::Comparison& result = baseline.comparison;
  std::vector<Table> tables = {StepTable(result),
                               TimeTable(result, Extent::kAllChanges),
                               CounterTable(result, Extent::kAllChanges),
                               UnmatchedTable(result, Extent::kAllChanges),
                               FindingTable(result),
                               TotalTable(result)};
  std::erase_if(tables, [](const Table& table) { return table.rows.empty(); });
  return Json::Object(
      {{"name", baseline.name},
       {"headline", Headline(result)},
       {"warnings", Json::Each(result.warnings, [](const auto& each) { return each.message; })},
       {"tables",
        Json::Each(tables, [&](const Table& each) { return TableData(each, kernels); })}});
}

Json CommentsData(const std::vector<Comment>& comments) {
  return Json::Each(comments, [](const Comment& comment) {
    const std::vector<std::string> lines = absl::StrSplit(comment.text, '\n');
    return Json::Object(
        {{"lines", lines}, {"author", comment.author}, {"date", DateText(comment.unix_ns)}});
  });
}

Json CommentsData(const Trace& trace, std::string_view symbol) {
  std::vector<Comment> comments;
  for (const Comment& comment : trace.comments) {
    if (comment.kernel == symbol && comment.section.empty()) comments.push_back(comment);
  }
  return CommentsData(comments);
}

}  // namespace klt::viewer::report
