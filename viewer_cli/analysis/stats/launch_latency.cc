#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include "viewer_cli/analysis/stats/estimate_marks.h"
#include "viewer_cli/analysis/stats/reports.h"
#include "viewer_cli/model/processes.h"
#include "viewer_cli/model/statistics.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer {
namespace {

struct Phase {
  const char* letter;
  const char* title;
  const char* key;
};

constexpr auto kPhases = std::to_array<Phase>({{"T", "Total", "total"},
                                               {"A", "Call", "call"},
                                               {"Q", "Queue", "queue"},
                                               {"K", "Kernel", "kernel"}});
constexpr size_t kQueue = 2;
constexpr size_t kStatistics = 5;
constexpr size_t kAverageTotalColumn = 6;

std::vector<Column> Columns() {
  std::vector<Column> columns = {RankColumn(),
                                 {"", "PID", "pid", Kind::kId},
                                 {"Thread", "TID", "thread", Kind::kId, 2},
                                 {"", "DevId", "device", Kind::kId},
                                 {"Count", "Count", "count", Kind::kNumber},
                                 {"Queued", "QCount", "queued_count", Kind::kNumber, 1}};
  for (const Phase& phase : kPhases) {
    for (const auto& [csv, key] : {std::pair("Avg", "avg"),
                                   {"Med", "median"},
                                   {"Min", "min"},
                                   {"Max", "max"},
                                   {"StdDev", "stddev"}}) {
      columns.push_back({std::string_view(key) == "avg" ? phase.title : "",
                         std::string(phase.letter) + csv + " (ns)",
                         std::string(phase.key) + "_" + key + "_ns", Kind::kDuration, 0, 1});
    }
    columns.back().csv_if_missing = "0.0";  // As Nsight Systems has the deviation of nothing.
  }
  columns.push_back({"", "API Name", "call"});
  columns.push_back({"Name", "Kernel Name", "name", Kind::kSignature});
  return columns;
}

}  // namespace

Table LaunchLatencySummary(const Model& trace) {
  using Key = std::tuple<uint32_t, uint32_t, uint32_t, uint32_t>;  // Thread, device, call, kernel.
  std::map<Key, std::array<Values, kPhases.size()>> groups;
  uint64_t early = 0;
  int64_t earliest_ns = 0;
  const auto add = [&](const Call& call, const GpuWork& work) {
    // Nothing about a replayed launch's call or queueing is the program's own.
    if (!work.is_kernel || trace.IsWholeGraph(work) || work.timing != Timing::kTraced) return;
    if (work.time.start_ns < call.time.start_ns) ++early;
    earliest_ns = std::max(earliest_ns, call.time.start_ns - work.time.start_ns);
    auto& [total, in_call, queued, in_kernel] =
        groups[{call.thread, trace.streams[work.stream].key.device, call.name,
                trace.kernels[work.detail].name}];
    total.push_back(std::max(call.time.end_ns, work.time.end_ns) - call.time.start_ns);
    in_call.push_back(call.time.duration_ns());
    if (work.time.start_ns > call.time.end_ns)
      queued.push_back(work.time.start_ns - call.time.end_ns);
    in_kernel.push_back(work.time.duration_ns());
  };
  trace.ForEachCall([&](const Call& call, std::span<const GpuWork> submitted) {
    for (const GpuWork& work : submitted) add(call, work);
  });
  Table table{
      .columns = Columns(),
      .notes = {
          "Averages over traced launches. Queue is from the call's end to the kernel's start, "
          "for the launches that had to wait."}};
  NoteOnlySamples(trace, table);
  if (early > 0) {
    table.notes.push_back(
        CountOf(early, "kernel starts before its launch", "kernels start before their launch") +
        ": the GPU's times are off by at least " + DurationText(static_cast<double>(earliest_ns)) +
        " against the CPU's.");
  }
  for (auto& [key, phases] : groups) {
    const auto [thread, device, call, kernel] = key;
    std::vector<Cell>& row = table.rows.emplace_back();
    row = {RankOf(trace.processes[trace.threads[thread].process]),
           Count(trace.PidOf(trace.threads[thread])),
           Count(trace.threads[thread].id),
           Count(device),
           Count(phases.front().size()),
           Count(phases[kQueue].size())};
    for (const Values& values : phases) {
      if (const std::optional<Summary> s = Summarize(values)) {
        row.insert(row.end(), {s->mean, s->median, s->min, s->max, s->deviation});
      } else {
        row.resize(row.size() + kStatistics);
      }
    }
    row.insert(row.end(), {trace.texts[call], trace.texts[kernel]});
  }
  std::stable_sort(table.rows.begin(), table.rows.end(), [](const auto& a, const auto& b) {
    return a[kAverageTotalColumn] > b[kAverageTotalColumn];
  });
  return table;
}

}  // namespace klt::viewer
