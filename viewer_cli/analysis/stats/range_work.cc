// The reports that charge GPU work to the NVTX ranges in which it was submitted.
#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "viewer_cli/analysis/stats/estimate_marks.h"
#include "viewer_cli/analysis/stats/nsys_ranges.h"
#include "viewer_cli/analysis/stats/reports.h"
#include "viewer_cli/analysis/stats/summary_table.h"
#include "viewer_cli/model/processes.h"
#include "viewer_cli/model/statistics.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/trace/operator_name.h"

namespace klt::viewer {
namespace {

// What the two reports are sorted by.
constexpr size_t kProjectedTotalColumn = 3;
constexpr size_t kKernelTotalColumn = 8;

struct RangeFacts {
  Interval on_gpu{INT64_MAX, INT64_MIN};
  uint64_t operations = 0;
  uint64_t level = 0;
  uint64_t children = 0;
};

std::vector<RangeFacts> FactsOfRanges(const Model& trace) {
  std::vector<RangeFacts> facts(trace.ranges.id_limit());
  uint32_t last_call = kNoEvent;
  ForEachWithNsysRanges(trace,
                        [&](const Call& call, const GpuWork& work, std::span<const size_t> ranges) {
                          const Interval time = work.time;
                          // As in Nsight Systems, a graph's launch is one operation.
                          const bool is_new_call = std::exchange(last_call, call.id) != call.id;
                          for (const size_t i : ranges) {
                            facts[i].on_gpu = {std::min(facts[i].on_gpu.start_ns, time.start_ns),
                                               std::max(facts[i].on_gpu.end_ns, time.end_ns)};
                            if (is_new_call) ++facts[i].operations;
                          }
                        });
  std::vector<std::vector<size_t>> stacks(trace.threads.size());
  for (const Range& range : trace.ranges) {
    const size_t i = range.id;
    if (range.style != RangeStyle::kPushPop) continue;
    std::vector<size_t>& stack = stacks[range.thread];
    while (!stack.empty() && trace.ranges[stack.back()].time.end_ns < range.time.end_ns)
      stack.pop_back();
    // As in Nsight Systems, a child counts only if it has GPU work.
    if (!stack.empty() && facts[i].operations > 0) ++facts[stack.back()].children;
    facts[i].level = stack.size();
    stack.push_back(i);
  }
  return facts;
}

std::string FullName(const Trace& trace, const Range& range, const ReportOptions& options) {
  const std::string& domain = trace.texts[range.domain];
  const std::string& name = trace.texts[range.name];
  return options.merges_operators ? TerminalRangeName(domain, name) : domain + ":" + name;
}

// Without the colon of the default domain.
std::string ShownName(const std::string& name) {
  return name.substr(name.starts_with(':') ? 1 : 0);
}

void PointToMerging(const Trace& trace, const ReportOptions& options, Table& table) {
  const auto has_suffix = [](const std::string& text) { return WithoutCallSuffix(text) != text; };
  if (options.merges_operators || std::ranges::none_of(trace.texts, has_suffix)) return;
  table.notes.emplace_back(
      "Each call of an operator has its own name. Add :operators to the report's name to merge "
      "them.");
}

std::vector<Column> StatisticColumns(const std::string& csv_prefix) {
  return {{"Avg", csv_prefix + "Avg (ns)", "avg_ns", Kind::kDuration, 1, 1},
          {"Median", csv_prefix + "Med (ns)", "median_ns", Kind::kDuration, 2, 1},
          {"", csv_prefix + "Min (ns)", "min_ns", Kind::kDuration},
          {"", csv_prefix + "Max (ns)", "max_ns", Kind::kDuration},
          {"", csv_prefix + "StdDev (ns)", "stddev_ns", Kind::kDuration, 0, 1}};
}

void Append(std::vector<Column>& columns, const std::vector<Column>& more) {
  columns.insert(columns.end(), more.begin(), more.end());
}

}  // namespace

Table RangeProjectionSummary(const Model& trace, const ReportOptions& options) {
  struct Instances {
    Values projected_ns;
    int64_t range_ns = 0;
    RangeFacts sums;
  };
  const ProgramClock clock(trace);
  const std::vector<RangeFacts> facts = FactsOfRanges(trace);
  std::map<std::pair<std::string, RangeStyle>, Instances> by_name;
  for (size_t i = 0; i < facts.size(); ++i) {
    if (facts[i].operations == 0) continue;
    const Range& range = trace.ranges[i];
    const uint32_t process = trace.threads[range.thread].process;
    const Pauses& pauses = clock.profiler().PausesOf(process);
    Instances& instances = by_name[{FullName(trace, range, options), range.style}];
    instances.projected_ns.push_back(facts[i].on_gpu.duration_ns() -
                                     pauses.LengthEndingIn(facts[i].on_gpu));
    instances.range_ns += clock.Length(process, range.time);
    instances.sums.operations += facts[i].operations;
    instances.sums.level += facts[i].level;
    instances.sums.children += facts[i].children;
  }
  Table table{
      .columns = {{"Range", "", "", Kind::kName},
                  {"", "Range", "range"},
                  {"", "Style", "style"},
                  {"On GPU", "Total Proj Time (ns)", "total_ns", Kind::kDuration},
                  {"On CPU", "Total Range Time (ns)", "range_total_ns", Kind::kDuration},
                  {"Count", "Range Instances", "count", Kind::kNumber}},
      .notes = {"On GPU is from the start of the first work that a range's own thread submitted to "
                "the end of the last; nvtx_tree has other threads' too. Both leave the profiler's "
                "own time out."}};
  Append(table.columns, StatisticColumns("Proj "));
  Append(table.columns, {{"GPU ops", "Total GPU Ops", "gpu_operations", Kind::kNumber},
                         {"", "Avg GPU Ops", "avg_gpu_operations", Kind::kNumber, 0, 1},
                         {"", "Avg Range Lvl", "avg_level", Kind::kNumber, 0, 1},
                         {"", "Avg Num Child", "avg_children", Kind::kNumber, 0, 1}});
  for (auto& [key, instances] : by_name) {
    const size_t count = instances.projected_ns.size();
    const auto mean = [count](uint64_t sum) {
      return static_cast<double>(sum) / static_cast<double>(count);
    };
    const Summary s = Summarize(instances.projected_ns).value_or(Summary{});
    const RangeFacts& sums = instances.sums;
    table.rows.push_back({ShownName(key.first), key.first, std::string(StyleName(key.second)),
                          s.total, instances.range_ns, Count(count), s.mean, s.median, s.min, s.max,
                          s.deviation, Count(sums.operations), mean(sums.operations),
                          mean(sums.level), mean(sums.children)});
  }
  std::stable_sort(table.rows.begin(), table.rows.end(), [](const auto& a, const auto& b) {
    return a[kProjectedTotalColumn] > b[kProjectedTotalColumn];
  });
  PointToMerging(trace, options, table);
  return table;
}

Table RangeKernelSummary(const Model& trace, const ReportOptions& options) {
  struct Launches {
    std::set<size_t> ranges;
    Group durations;
    std::pair<uint32_t, uint32_t> last{kNoEvent, 0};  // Work, and a node of it.
  };
  // By range name, style, rank, pid and thread; then by kernel name.
  std::map<std::tuple<std::string, std::string, Cell, uint32_t, uint32_t>,
           std::map<uint32_t, Launches>>
      groups;
  const auto add = [&](const Call& call, const GpuWork& work, bool is_estimated,
                       std::span<const size_t> ranges) {
    if (!work.is_kernel || trace.IsWholeGraph(work)) return;
    const Thread& thread = trace.threads[call.thread];
    const auto add_to = [&](const std::string& name, std::string_view style) -> Launches& {
      Launches& launches =
          groups[{name, std::string(style), RankOf(trace.processes[thread.process]),
                  trace.PidOf(thread), thread.id}][trace.kernels[work.detail].name];
      // Nsight Systems counts it again for a range inside another of the same name.
      const std::pair own(work.id, work.graph_node);
      if (std::exchange(launches.last, own) != own || !options.merges_operators) {
        launches.durations.Add(work, is_estimated);
      }
      return launches;
    };
    if (ranges.empty()) add_to("", "");
    for (const size_t i : ranges) {
      add_to(FullName(trace, trace.ranges[i], options), StyleName(trace.ranges[i].style))
          .ranges.insert(i);
    }
  };
  const GraphEstimates estimates(trace);
  ForEachWithNsysRanges(trace,
                        [&](const Call& call, const GpuWork& work, std::span<const size_t> ranges) {
                          estimates.ForEachPart(work, [&](const GpuWork& part, bool is_estimated) {
                            add(call, part, is_estimated, ranges);
                          });
                        });
  Table table{.columns = {{"Range", "", "", Kind::kName},
                          {"", "NVTX Range", "range"},
                          {"", "Style", "style"},
                          RankColumn(),
                          {"", "PID", "pid", Kind::kId},
                          {"Thread", "TID", "thread", Kind::kId, 3},
                          {"", "NVTX Inst", "range_count", Kind::kNumber},
                          {"Count", "Kern Inst", "count", Kind::kNumber},
                          {"Total", "Total Time (ns)", "total_ns", Kind::kDuration}},
              .notes = {"A kernel is listed under every range that was open at its launch."}};
  Append(table.columns, StatisticColumns(""));
  table.columns.push_back({"Kernel", "Kernel Name", "name", Kind::kSignature});
  const size_t name_column = table.columns.size() - 1;
  table.columns.push_back(EstimatedCountColumn(!estimates.empty()));
  for (auto& [key, kernels] : groups) {
    const auto first = static_cast<ptrdiff_t>(table.rows.size());
    for (auto& [name, launches] : kernels) {
      const Group& durations = launches.durations;
      const size_t count = durations.values.size() + durations.estimated;
      const Summary s = Summarize(durations).value_or(Summary());
      // All of a range's launches of a graph may have been traced whole.
      const auto measured = [&](auto figure) {
        return durations.values.empty() ? Cell() : Cell(s.*figure);
      };
      table.rows.push_back({ShownName(std::get<0>(key)), std::get<0>(key), std::get<1>(key),
                            std::get<2>(key), Count(std::get<3>(key)), Count(std::get<4>(key)),
                            Count(launches.ranges.size()), Count(count), s.total, s.mean,
                            measured(&Summary::median), measured(&Summary::min),
                            measured(&Summary::max), measured(&Summary::deviation),
                            trace.texts[name], Count(durations.estimated)});
    }
    std::stable_sort(table.rows.begin() + first, table.rows.end(),
                     [&](const auto& a, const auto& b) {
                       return std::tie(b[kKernelTotalColumn], a[name_column]) <
                              std::tie(a[kKernelTotalColumn], b[name_column]);
                     });
  }
  ExplainEstimates(estimates, table);
  PointToMerging(trace, options, table);
  return table;
}

}  // namespace klt::viewer
