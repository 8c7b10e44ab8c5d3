#include <map>

#include "viewer_cli/analysis/reports.h"
#include "viewer_cli/analysis/summary_table.h"
#include "viewer_cli/analysis/wording.h"

namespace klt::viewer {
namespace {

Table TransferSummary(const Trace& trace, Kind kind) {
  struct Transfers {
    Group group;
    double timed_bytes = 0;
    double ns = 0;
    uint64_t pageable = 0;
  };
  std::map<TransferKind, Transfers> by_operation;
  for (const GpuWork& item : trace.work) {
    if (item.is_kernel) continue;
    const Transfer& transfer = trace.transfers[item.detail];
    Transfers& transfers = by_operation[transfer.kind];
    if (transfer.source == MemoryKind::kPageable || transfer.destination == MemoryKind::kPageable) {
      ++transfers.pageable;
    }
    const bool is_timed = item.timing != Timing::kUntimed;
    transfers.timed_bytes += is_timed ? static_cast<double>(transfer.bytes) : 0;
    transfers.ns += static_cast<double>(item.time.duration_ns());
    if (kind == Kind::kBytes) {
      transfers.group.values.push_back(static_cast<int64_t>(transfer.bytes));
    } else {
      transfers.group.Add(item);
    }
  }
  std::vector<Group> groups;
  for (auto& [operation, transfers] : by_operation) {
    const Cell rate = transfers.ns > 0 ? Cell(transfers.timed_bytes / transfers.ns) : Cell();
    transfers.group.labels = {rate, Count(transfers.pageable), OperationName(operation)};
    groups.push_back(std::move(transfers.group));
  }
  const bool by_size = kind == Kind::kBytes;
  return SummaryTable(std::move(groups), kind, "Count",
                      {{by_size ? "GB/s" : "", "", "gigabytes_per_second", Kind::kNumber},
                       {by_size ? "Pageable" : "", "", "pageable", Kind::kNumber},
                       {"Operation", "Operation", "operation", Kind::kName}});
}

}  // namespace

Table TransferTimeSummary(const Trace& trace) { return TransferSummary(trace, Kind::kDuration); }

Table TransferSizeSummary(const Trace& trace) { return TransferSummary(trace, Kind::kBytes); }

}  // namespace klt::viewer
