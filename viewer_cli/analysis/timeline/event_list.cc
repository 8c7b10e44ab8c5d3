#include "viewer_cli/analysis/timeline/event_list.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>

#include "common/base/kernel_name.h"
#include "common/base/text.h"
#include "viewer_cli/model/arguments.h"
#include "viewer_cli/model/processes.h"
#include "viewer_cli/model/profiler_time.h"
#include "viewer_cli/model/slices.h"
#include "viewer_cli/model/transfer_size.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer {
namespace {

enum Field : size_t {
  kStart,
  kDuration,
  kKind,
  kShownRank,
  kShownPid,
  kWhere,
  kName,
  kShownName,
  kShownScope,
  kDetails,
  kShownArguments,
  kPid,
  kThread,
  kDevice,
  kStream,
  kCorrelation,
  kTiming,
  kProfilerNs,
  kBytes,
  kSource,
  kDestination,
  kGrid,
  kBlock,
  kRegisters,
  kStaticShared,
  kDynamicShared,
  kResult,
  kRank,
  kGraph,
  kGraphNode,
  kCapturedIn,
  kStreamName,
  kCopies,
  kArguments,
  kFieldCount,
};

std::vector<Column> Columns(const Trace& trace) {
  const auto both = [](const char* title, const char* key, Kind kind = Kind::kText) {
    return Column{title, key, key, kind};
  };
  return {both("Start", "start_ns", Kind::kTime),
          both("Duration", "duration_ns", Kind::kDuration),
          both("Kind", "kind"),
          {"Rank", "", "", Kind::kId},
          {trace.processes.size() > 1 ? "PID" : "", "", "", Kind::kId, 2},
          {"Where", "", ""},
          both("", "name"),
          {"Name", "", "", Kind::kName},
          {"Graph:node, ranges", "", "", Kind::kName},
          {"Details", "", "", Kind::kText, 1},
          {trace.arguments.empty() ? "" : "Arguments", "", "", Kind::kText, -1},
          both("", "pid", Kind::kId),
          both("", "thread", Kind::kId),
          both("", "device", Kind::kId),
          both("", "stream", Kind::kId),
          both("", "correlation", Kind::kId),
          both("", "timing"),
          both("", "profiler_ns", Kind::kDuration),
          both("", "bytes", Kind::kNumber),
          both("", "source"),
          both("", "destination"),
          both("", "grid"),
          both("", "block"),
          both("", "registers_per_thread", Kind::kNumber),
          both("", "static_shared_bytes", Kind::kNumber),
          both("", "dynamic_shared_bytes", Kind::kNumber),
          both("", "result", Kind::kId),
          both("", "rank", Kind::kId),
          both("", "graph", Kind::kId),
          both("", "graph_node", Kind::kId),
          both("", "captured_in"),
          both("", "stream_name"),
          both("", "copies", Kind::kNumber),
          both("", "arguments", Kind::kJson)};
}

class Lister {
 public:
  explicit Lister(const Trace& trace) : trace_(trace), profiler_(trace) {
    for (const Kernel& kernel : trace.kernels) {
      kernel_names_.push_back(QualifiedName(trace.texts[kernel.name]));
    }
  }

  void Add(const GpuWork& item) {
    const Stream& stream = trace_.streams[item.stream];
    std::vector<Cell>& row = NewRow(item.time, stream.process, item.correlation);
    if (item.timing == Timing::kUntimed) row[kStart] = row[kDuration] = Cell();
    row[kTiming] = std::string(TimingName(item.timing));
    FillStream(stream, row);
    if (trace_.IsWholeGraph(item)) {
      row[kKind] = "graph";
      row[kName] = trace_.KernelName(item.detail);
      row[kGraph] = Count(trace_.kernels[item.detail].whole_graph);
      return;
    }
    item.is_kernel ? FillKernel(item, row) : FillTransfer(trace_.transfers[item.detail], row);
    if (item.graph_node != 0) FillGraphNode(trace_.graph_nodes[item.graph_node], row);
  }

  void Add(const Call& call) {
    std::vector<Cell>& row = NewThreadRow(call.time, call.thread, call.correlation, "call");
    row[kName] = trace_.texts[call.name];
    row[kResult] = Count(call.result);
    row[kProfilerNs] = profiler_.In(call);
    if (call.result != 0) row[kDetails] = absl::StrCat("returned ", call.result);
  }

  void Add(const Range& range) {
    const bool is_mark = range.style == RangeStyle::kMark;
    std::vector<Cell>& row = NewThreadRow(range.time, range.thread, 0, is_mark ? "mark" : "range");
    row[kName] = RangeName(trace_, range);
    row[kShownName] = TerminalRangeName(trace_.texts[range.domain], trace_.texts[range.name]);
    row[kProfilerNs] = profiler_.In(range);
    if (range.is_cut) row[kDetails] = row[kTiming] = "cut";
    FillArguments(range.arguments, row);
  }

  void Add(const Slice& slice) {
    const Track& track = trace_.tracks[slice.track];
    const std::string& kind = trace_.texts[track.kind];
    std::vector<Cell>& row = track.device
                                 ? NewRow(slice.time, track.process, slice.correlation)
                                 : NewThreadRow(slice.time, track.thread, slice.correlation, "");
    row[kKind] = kind;
    row[kName] = trace_.texts[slice.name];
    if (track.owner == TrackOwner::kStream) {
      FillStream(trace_.streams[track.stream], row);
    } else if (track.device) {
      row[kDevice] = Count(*track.device);
      row[kWhere] = absl::StrCat("GPU ", *track.device);
    }
    row[kBytes] = Maybe<int64_t>(BytesOf(trace_, slice));
    FillArguments(slice.arguments, row);
  }

  void Add(const Span& span) {
    constexpr std::array kNames = {"unknown",       "profiler set-up",
                                   "kernel replay", "wait before replay",
                                   "CUDA start-up", "counter passes"};
    const char* kind = span.kind == SpanKind::kCudaStartup ? "startup" : "profiler";
    NewThreadRow(span.time, span.thread, span.correlation, kind)[kName] =
        kNames[static_cast<size_t>(span.kind)];
  }

  void Add(const Sync& sync) {
    constexpr std::array kNames = {"unknown", "wait for event", "stream waits for event",
                                   "wait for stream", "wait for context"};
    std::vector<Cell>& row = NewRow(sync.time, sync.process, sync.correlation);
    row[kKind] = "sync";
    row[kName] = kNames[static_cast<size_t>(sync.kind)];
    row[kWhere] = sync.stream_id != 0 ? absl::StrCat("stream ", sync.stream_id) : "";
    if (sync.stream_id != 0) row[kStream] = Count(sync.stream_id);
  }

  std::vector<std::vector<Cell>>& rows() { return rows_; }

 private:
  std::vector<Cell>& NewRow(Interval time, uint32_t process, uint64_t correlation) {
    std::vector<Cell>& row = rows_.emplace_back(kFieldCount);
    row[kStart] = time.start_ns;
    row[kDuration] = time.duration_ns();
    row[kPid] = row[kShownPid] = Count(trace_.processes[process].info.pid);
    row[kRank] = row[kShownRank] = RankOf(trace_.processes[process]);
    row[kTiming] = "traced";
    row[kDetails] = row[kShownArguments] = "";
    if (correlation != 0) row[kCorrelation] = Count(correlation);
    return row;
  }

  std::vector<Cell>& NewThreadRow(Interval time, uint32_t thread, uint64_t correlation,
                                  const char* kind) {
    std::vector<Cell>& row = NewRow(time, trace_.threads[thread].process, correlation);
    row[kKind] = kind;
    row[kThread] = Count(trace_.threads[thread].id);
    row[kWhere] = absl::StrCat("thread ", trace_.threads[thread].id);
    return row;
  }

  static void FillStream(const Stream& stream, std::vector<Cell>& row) {
    row[kDevice] = Count(stream.key.device);
    row[kStream] = Count(stream.key.id);
    row[kWhere] = absl::StrCat("GPU ", stream.key.device, " ", StreamLabel(stream));
    if (!stream.name.empty()) row[kStreamName] = stream.name;
  }

  void FillArguments(uint32_t list, std::vector<Cell>& row) const {
    if (list == 0) return;
    const std::vector<Argument> arguments = trace_.ArgumentsOf(list);
    row[kArguments] = ArgumentsJson(arguments);
    row[kShownArguments] = ArgumentsText(arguments);
  }

  void FillKernel(const GpuWork& item, std::vector<Cell>& row) const {
    const LaunchShape& shape = trace_.kernels[item.detail].shape;
    row[kKind] = "kernel";
    row[kName] = kernel_names_[item.detail];
    row[kGrid] = DimensionsText(shape.grid);
    row[kBlock] = DimensionsText(shape.block);
    row[kRegisters] = Count(shape.registers_per_thread);
    row[kStaticShared] = Count(shape.static_shared_bytes);
    row[kDynamicShared] = Count(shape.dynamic_shared_bytes);
    row[kDetails] =
        absl::StrCat("<<<", DimensionsText(shape.grid), ", ", DimensionsText(shape.block), ">>>",
                     item.timing == Timing::kReplayed ? " replayed" : "");
  }

  void FillGraphNode(const GraphNode& node, std::vector<Cell>& row) const {
    const uint64_t graph = node.id >> 32;
    const uint64_t number = node.id & UINT32_MAX;
    TextList names;
    TextList shown;
    for (const auto& range : trace_.scopes[node.scope]) {
      names.push_back(trace_.texts[range.name]);
      shown.push_back(TerminalRangeName(trace_.texts[range.domain], names.back()));
    }
    row[kGraph] = Count(graph);
    row[kGraphNode] = Count(number);
    row[kCapturedIn] = std::move(names);
    row[kShownScope] =
        absl::StrCat(graph, ":", number, shown.empty() ? "" : " ", Join(shown, " > "));
  }

  static void FillTransfer(const Transfer& transfer, std::vector<Cell>& row) {
    const bool is_memset = transfer.kind == TransferKind::kMemset;
    const std::string source(MemoryName(transfer.source));
    const std::string destination(MemoryName(transfer.destination));
    row[kKind] = is_memset ? "memset" : "copy";
    row[kName] = std::string(ShortOperationName(transfer.kind));
    if (HasSize(transfer)) row[kBytes] = Count(transfer.bytes);
    if (!is_memset) row[kSource] = source;
    if (!is_memset) row[kCopies] = Count(transfer.copy_count);
    row[kDestination] = destination;
    row[kDetails] =
        absl::StrCat(SizeText(transfer), ", ", is_memset ? "" : source + " to ", destination);
  }

  const Trace& trace_;
  const ProfilerTime profiler_;
  std::vector<std::string> kernel_names_;
  std::vector<std::vector<Cell>> rows_;
};

// The loader keeps every span of a process, so a filter's effect on them is made here.
std::vector<Span> SpansAmongEvents(const Trace& trace) {
  std::vector<Interval> host_times;
  host_times.reserve(trace.ranges.size() + trace.calls.size());
  for (const Range& range : trace.ranges) host_times.push_back(range.time);
  for (const Call& call : trace.calls) host_times.push_back(call.time);
  const IntervalSet covered(std::move(host_times));
  std::vector<Span> spans = trace.spans;
  if (!trace.is_filtered) return spans;
  std::erase_if(spans, [&](const Span& span) {
    return covered.LengthBefore(span.time.end_ns) == covered.LengthBefore(span.time.start_ns) ||
           (trace.window && (span.time.end_ns < trace.window->start_ns ||
                             span.time.start_ns > trace.window->end_ns));
  });
  return spans;
}

}  // namespace

Table EventList(const Trace& trace) {
  Lister lister(trace);
  for (const Range& range : trace.ranges) lister.Add(range);
  for (const Call& call : trace.calls) lister.Add(call);
  for (const Span& span : SpansAmongEvents(trace)) lister.Add(span);
  for (const Sync& sync : trace.syncs) lister.Add(sync);
  for (const GpuWork& item : trace.work) lister.Add(item);
  for (const Slice& slice : trace.slices) lister.Add(slice);
  Table table{.name = "events", .columns = Columns(trace), .rows = std::move(lister.rows())};
  for (std::vector<Cell>& row : table.rows) {
    if (std::holds_alternative<std::monostate>(row[kShownName])) row[kShownName] = row[kName];
  }
  const auto start_of = [](const std::vector<Cell>& row) {
    const auto* start = std::get_if<int64_t>(&row[kStart]);
    return start != nullptr ? *start : INT64_MAX;
  };
  std::stable_sort(table.rows.begin(), table.rows.end(),
                   [&](const auto& a, const auto& b) { return start_of(a) < start_of(b); });
  return table;
}

}  // namespace klt::viewer
