#include "viewer_cli/commands/record_summary.h"

#include <set>

#include "proto/text.h"
#include "viewer_cli/analysis/counter_tables.h"
#include "viewer_cli/analysis/reports.h"
#include "viewer_cli/analysis/wording.h"
#include "viewer_cli/render/tables.h"

namespace klt::viewer {
namespace {

constexpr size_t kTopRows = 5;

Table Top(Table table, const std::set<std::string>& keys) {
  for (Column& column : table.columns) {
    if (!keys.contains(column.key)) column.title.clear();
  }
  table.title.clear();
  table.notes.clear();
  if (table.rows.size() > kTopRows) {
    table.notes = {"and " + std::to_string(table.rows.size() - kTopRows) + " more"};
    table.rows.resize(kTopRows);
  }
  return table;
}

}  // namespace

void PrintRecordSummary(const Trace& trace, const std::string& path, const Terminal& terminal,
                        std::ostream& out) {
  const size_t kernels = trace.work.size() - trace.transfers.size();
  out << "kernelight: wrote " << Printable(path) << ": " << CountOf(kernels, "kernel", "kernels")
      << ", " << CountOf(trace.transfers.size(), "copy or memset", "copies and memsets") << ", "
      << CountOf(trace.ranges.size(), "NVTX range", "NVTX ranges") << '\n';
  if (kernels > 0) {
    out << '\n';
    WriteText(Top(KernelSummary(trace), {"time_percent", "total_ns", "count", "avg_ns", "name"}),
              terminal, out);
  }
  if (!trace.counters.empty()) {
    out << '\n';
    WriteText(Top(CounterSummary(trace), {"kernel", "time_ns", "verdict", "compute_percent",
                                          "memory_percent", "occupancy_percent"}),
              terminal, out);
  }
  const std::string file = Printable(JoinWords({path}));
  out << "\nNext: kernelight timeline " << file << "\n      kernelight "
      << (trace.counters.empty() ? "stats " : "counters ") << file << '\n';
}

}  // namespace klt::viewer
