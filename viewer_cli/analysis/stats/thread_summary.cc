// What the sampled threads did, by their state and their Python line.
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <map>

#include "proto/slice_kinds.h"
#include "viewer_cli/analysis/stats/reports.h"
#include "viewer_cli/model/python_lines.h"
#include "viewer_cli/model/slices.h"
#include "viewer_cli/symbols/symbolizer.h"

namespace klt::viewer {
namespace {

// Workers are alike, and come and go with each epoch, so they count as one.
std::string ThreadLabel(const Trace& trace, const Track& track) {
  if (trace.texts[track.kind] == slice::kWorkerState) return "workers";
  const Thread& thread = trace.threads[track.thread];
  if (thread.id == trace.PidOf(thread)) return "main";
  return thread.name.empty() ? absl::StrCat(thread.id) : thread.name;
}

struct Place {
  std::string line{};
  std::string function{};  // The innermost, if that is another.
};

Place PythonPlaceOf(const Model& trace, uint32_t stack) {
  const uint32_t line = trace.python().SiteOf(stack).line();
  return {PythonLabel(trace, line),
          line == stack ? "" : trace.texts[trace.python_frames[stack].function]};
}

// The function that holds the code, not one that was inlined into it, or else the code's file.
Place NativePlace(const Trace& trace, uint32_t stack, Symbolizer& symbolizer) {
  if (trace.stacks[stack].empty()) return {};
  const Frame code = trace.stacks[stack].front();
  const std::string_view symbol = symbolizer.SymbolOf(code);
  const std::string& path = trace.modules[code.module].path;
  return {symbol.empty() ? path.substr(path.rfind('/') + 1) : FunctionOf(std::string(symbol))};
}

}  // namespace

Table ThreadSummary(const Model& trace, const ReportOptions& options) {
  std::map<std::array<uint32_t, 4>, int64_t> by_stack;  // With track and state.
  for (const Slice& slice : trace.slices) {
    if (!IsThreadState(trace, slice)) continue;
    by_stack[{slice.track, slice.name, slice.python_stack, slice.stack}] +=
        slice.time.duration_ns();
  }
  std::map<std::string, int64_t> by_thread;
  std::map<std::array<std::string, 3>, std::map<std::string, int64_t>> by_line;  // And function.
  Symbolizer symbolizer(trace);
  for (const auto& [key, ns] : by_stack) {
    const auto [track, state, python_stack, stack] = key;
    const std::string thread = ThreadLabel(trace, trace.tracks[track]);
    by_thread[thread] += ns;
    const Place place =
        stack != 0 ? NativePlace(trace, stack, symbolizer) : PythonPlaceOf(trace, python_stack);
    by_line[{thread, trace.texts[state], place.line}][place.function] += ns;
  }
  Table table{
      .columns = {{"Time", "Time (%)", "time_percent", Kind::kPercent, 0, 1},
                  {"Total", "Total Time (ns)", "total_ns", Kind::kDuration},
                  {"Thread", "Thread", "thread", Kind::kName},
                  {"State", "State", "state", Kind::kName},
                  {"", "Line", "line"},
                  {"", "Innermost Function", "function"},
                  {trace.python().empty() ? "Function" : "Python line", "", "", Kind::kName}},
      .notes = {"From samples. Time is the share of the thread's own, and > leads to the innermost "
                "function if one takes most of it. --steps leaves the start-up out."}};
  for (const auto& [key, functions] : by_line) {
    const auto& [thread, state, line] = key;
    int64_t ns = 0;
    for (const auto& [name, its_ns] : functions) ns += its_ns;
    const auto& [hottest, hottest_ns] =
        *std::ranges::max_element(functions, {}, [](const auto& each) { return each.second; });
    const std::string function = 2 * hottest_ns > ns ? hottest : "";
    table.rows.push_back(
        {100 * static_cast<double>(ns) / std::max(static_cast<double>(by_thread[thread]), 1.0), ns,
         thread, state, line, function,
         line.empty() || function.empty() ? line + function : absl::StrCat(line, " > ", function)});
  }
  std::ranges::stable_sort(table.rows, std::greater(), [](const Row& row) { return row[1]; });
  KeepFirstRows(options, table);
  if (table.empty()) {
    table.notes = {options.has_kernel_filter
                       ? "Samples of threads belong to no kernel, so -k keeps none."
                   : trace.is_filtered ? "No sample of a thread passes these filters."
                                       : "No thread was sampled."};
  }
  return table;
}

}  // namespace klt::viewer
