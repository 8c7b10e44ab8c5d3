#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "viewer_cli/analysis/stats/reports.h"
#include "viewer_cli/model/processes.h"
#include "viewer_cli/model/range_owners.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/trace/operator_name.h"

namespace klt::viewer {
namespace {

// Of one kind of memory on one device.
struct Usage {
  uint64_t allocations = 0;
  uint64_t releases = 0;
  uint64_t earlier_releases = 0;  // Of memory whose allocation is not in the trace.
  uint64_t allocated_bytes = 0;
  uint64_t used_bytes = 0;
  uint64_t peak_bytes = 0;
  const Allocation* peak = nullptr;
};

using UsageByPlace = std::map<std::pair<uint32_t, MemoryKind>, Usage>;

std::vector<UsageByPlace> UsageByProcess(const Trace& trace) {
  std::vector<UsageByPlace> usages(trace.processes.size());
  absl::flat_hash_map<std::pair<uint32_t, uint64_t>, std::pair<Usage*, uint64_t>> live;
  for (const Allocation& event : trace.allocations) {
    // An address that is handed out again was released, even if no window saw that.
    const auto earlier = live.extract({event.process, event.address});
    if (earlier) earlier.mapped().first->used_bytes -= earlier.mapped().second;
    Usage& usage = earlier && event.is_release ? *earlier.mapped().first
                                               : usages[event.process][{event.device, event.kind}];
    if (event.is_release) {
      ++usage.releases;
      if (!earlier) ++usage.earlier_releases;
      continue;
    }
    live[{event.process, event.address}] = {&usage, event.bytes};
    ++usage.allocations;
    usage.allocated_bytes += event.bytes;
    usage.used_bytes += event.bytes;
    if (usage.used_bytes > usage.peak_bytes) {
      usage.peak_bytes = usage.used_bytes;
      usage.peak = &event;
    }
  }
  return usages;
}

// The ranges that own the call. Without one, those around the range that was opened last.
TextList PathAt(const Model& trace, const Allocation& peak) {
  const RangeOwners& owners = trace.owners();
  std::vector<uint32_t> ids;
  if (const uint32_t call = trace.links().Find({peak.process, peak.correlation});
      call != kNoEvent) {
    ids = owners.PathOf(trace, call);
  } else {
    uint32_t latest = kNoEvent;
    for (const Range& range : trace.ranges) {
      if (range.time.start_ns > peak.time_ns) break;
      if (range.time.end_ns >= peak.time_ns && range.style != RangeStyle::kMark &&
          trace.threads[range.thread].process == peak.process) {
        latest = range.id;
      }
    }
    for (; latest != kNoEvent; latest = owners.ParentOf(latest)) ids.push_back(latest);
    std::reverse(ids.begin(), ids.end());
  }
  TextList path;
  for (const uint32_t id : ids)
    path.emplace_back(WithoutCallSuffix(trace.texts[trace.ranges[id].name]));
  return path;
}

}  // namespace

Table MemoryUsage(const Model& trace) {
  Table table{.columns = {{"Rank", "Rank", "rank", Kind::kId},
                          {trace.processes.size() > 1 ? "PID" : "", "PID", "pid", Kind::kId, 1},
                          {"GPU", "DevId", "device", Kind::kId},
                          {"Memory", "Kind", "kind"},
                          {"Allocs", "Allocations", "allocations", Kind::kNumber},
                          {"Frees", "Releases", "releases", Kind::kNumber, 2},
                          {"", "Releases Of Earlier", "earlier_releases", Kind::kNumber},
                          {"Total", "Total (MB)", "allocated_bytes", Kind::kBytes, 3, 3},
                          {"Unreleased", "Unreleased (MB)", "unreleased_bytes", Kind::kBytes, 0, 3},
                          {"Peak", "Peak (MB)", "peak_bytes", Kind::kBytes, 0, 3},
                          {"Peak at", "Peak Time (ns)", "peak_ns", Kind::kDuration},
                          {"In range", "Peak Range", "peak_range", Kind::kName},
                          {"", "Peak Path", "peak_path"}}};
  if (trace.allocations.empty()) return table;
  const std::vector<UsageByPlace> usages = UsageByProcess(trace);
  uint64_t earlier_releases = 0;
  bool has_windows = false;
  for (const uint32_t index : ProcessesInOrder(trace)) {
    const Process& process = trace.processes[index];
    for (const auto& [place, usage] : usages[index]) {
      const TextList path = usage.peak != nullptr ? PathAt(trace, *usage.peak) : TextList();
      table.rows.push_back(
          {RankOf(process), Count(process.info.pid), Count(place.first),
           std::string(MemoryName(place.second)), Count(usage.allocations), Count(usage.releases),
           Count(usage.earlier_releases), Count(usage.allocated_bytes), Count(usage.used_bytes),
           Count(usage.peak_bytes), usage.peak != nullptr ? Cell(usage.peak->time_ns) : Cell(),
           path.empty() ? Cell() : Cell(path.back()), path});
      earlier_releases += usage.earlier_releases;
      has_windows = has_windows || process.info.has_windows;
    }
  }
  if (has_windows) {
    table.notes.emplace_back(
        "Only allocations and releases inside the capture windows count, so the program's real use "
        "may differ.");
  }
  if (earlier_releases > 0) {
    table.notes.push_back(CountOf(earlier_releases, "release is", "releases are") +
                          " of memory that was allocated before recording, and is in no figure.");
  }
  if (trace.is_filtered) {
    table.notes.emplace_back(
        "Use depends on all that came before, so -k, --nvtx and --time do not narrow it.");
  }
  return table;
}

}  // namespace klt::viewer
