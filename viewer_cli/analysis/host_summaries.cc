// The summaries of CUDA calls and of NVTX ranges, both without the profiler's own time.
#include <absl/strings/str_cat.h>

#include <map>
#include <tuple>

#include "viewer_cli/analysis/profiler_time.h"
#include "viewer_cli/analysis/reports.h"
#include "viewer_cli/analysis/summary_table.h"
#include "viewer_cli/analysis/wording.h"

namespace klt::viewer {
namespace {

struct Durations {
  Group group;
  int64_t profiler_ns = 0;
  uint64_t cut = 0;

  void Add(Interval time, int64_t profilers_share_ns) {
    group.values.push_back(time.duration_ns() - profilers_share_ns);
    profiler_ns += profilers_share_ns;
  }
};

}  // namespace

Table CallSummary(const Trace& trace) {
  const ProfilerTime profiler(trace);
  std::map<uint32_t, Durations> by_name;
  for (const Call& call : trace.calls) by_name[call.name].Add(call.time, profiler.In(call));

  std::vector<Group> groups;
  int64_t profiler_ns = 0;
  for (auto& [name, calls] : by_name) {
    calls.group.labels = {calls.profiler_ns, trace.texts[name]};
    profiler_ns += calls.profiler_ns;
    groups.push_back(std::move(calls.group));
  }
  Table table = SummaryTable(
      std::move(groups), Kind::kDuration, "Num Calls",
      {{"", "", "profiler_ns", Kind::kDuration}, {"Call", "Name", "name", Kind::kName}});
  if (profiler_ns > 0) {
    table.notes.push_back(DurationText(static_cast<double>(profiler_ns)) +
                          " that these calls spent in the profiler is left out.");
  }
  return table;
}

Table RangeSummary(const Trace& trace) {
  const ProfilerTime profiler(trace);
  std::map<std::tuple<uint32_t, uint32_t, RangeStyle>, std::pair<const Range*, Durations>> by_name;
  for (const Range& range : trace.ranges) {
    if (range.style == RangeStyle::kMark) continue;
    auto& [example, ranges] = by_name[{range.domain, range.name, range.style}];
    example = &range;
    ranges.Add(range.time, profiler.In(range));
    if (range.is_cut) ++ranges.cut;
  }
  std::vector<Group> groups;
  bool has_profiler_time = false;
  uint64_t cut = 0;
  for (auto& [key, entry] : by_name) {
    auto& [range, ranges] = entry;
    const std::string& domain = trace.texts[range->domain];
    const std::string& name = trace.texts[range->name];
    ranges.group.labels = {ranges.profiler_ns,
                           Count(ranges.cut),
                           std::string(StyleName(range->style)),
                           absl::StrCat(domain, ":", name),
                           domain,
                           name,
                           RangeName(trace, *range)};
    has_profiler_time = has_profiler_time || ranges.profiler_ns > 0;
    cut += ranges.cut;
    groups.push_back(std::move(ranges.group));
  }
  Table table =
      SummaryTable(std::move(groups), Kind::kDuration, "Instances",
                   {{has_profiler_time ? "Profiler" : "", "", "profiler_ns", Kind::kDuration},
                    {"", "", "cut", Kind::kNumber},
                    {"", "Style", "style"},
                    {"", "Range", ""},
                    {"", "", "domain"},
                    {"", "", "name"},
                    {"Range", "", "", Kind::kName}});
  // Nested ranges count more than once in it, which only Nsight Systems' CSV needs.
  table.columns.front().title.clear();
  if (has_profiler_time) {
    table.notes.emplace_back(
        "Profiler is the profiler's own time; the other columns leave it out.");
  }
  if (cut > 0) {
    table.notes.push_back(CountOf(cut, "range reaches", "ranges reach") +
                          " beyond the recording; only the part inside it counts.");
  }
  return table;
}

}  // namespace klt::viewer
