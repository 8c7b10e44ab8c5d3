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
#include "viewer_cli/trace/filter.h"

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
  kAddress,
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
          both("", "arguments", Kind::kJson),
          both("", "address")};
}

class Lister {
 public:
  explicit Lister(const Trace& trace)
      : trace_(trace), profiler_(trace), kernel_names_(trace.texts.size()) {}

  // Valid until the next call.
  template <typename Event>
  const Row& RowOf(const Event& event) {
    Add(event);
    if (std::holds_alternative<std::monostate>(row_[kShownName])) row_[kShownName] = row_[kName];
    return row_;
  }

 private:
  void Add(const GpuWork& item) {
    const Stream& stream = trace_.streams[item.stream];
    Row& row = NewRow(item.time, stream.process, item.correlation);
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
    Row& row = NewThreadRow(call.time, call.thread, call.correlation, "call");
    row[kName] = trace_.texts[call.name];
    row[kResult] = Count(call.result);
    row[kProfilerNs] = profiler_.In(call);
    if (call.result != 0) row[kDetails] = absl::StrCat("returned ", call.result);
  }

  void Add(const Range& range) {
    const bool is_mark = range.style == RangeStyle::kMark;
    Row& row = NewThreadRow(range.time, range.thread, 0, is_mark ? "mark" : "range");
    row[kName] = RangeName(trace_, range);
    row[kShownName] = TerminalRangeName(trace_.texts[range.domain], trace_.texts[range.name]);
    row[kProfilerNs] = profiler_.In(range);
    if (range.is_cut) row[kDetails] = row[kTiming] = "cut";
    FillArguments(range.arguments, row);
  }

  void Add(const Slice& slice) {
    const Track& track = trace_.tracks[slice.track];
    const std::string& kind = trace_.texts[track.kind];
    Row& row = track.device ? NewRow(slice.time, track.process, slice.correlation)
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
    constexpr std::array kNames = {
        "unknown",       "profiler set-up", "kernel replay",     "wait before replay",
        "CUDA start-up", "counter passes",  "wait before upload"};
    const char* kind = span.kind == SpanKind::kCudaStartup ? "startup" : "profiler";
    NewThreadRow(span.time, span.thread, span.correlation, kind)[kName] =
        kNames[static_cast<size_t>(span.kind)];
  }

  void Add(const Sync& sync) {
    constexpr std::array kNames = {"unknown", "wait for event", "stream waits for event",
                                   "wait for stream", "wait for context"};
    Row& row = NewRow(sync.time, sync.process, sync.correlation);
    row[kKind] = "sync";
    row[kName] = kNames[static_cast<size_t>(sync.kind)];
    row[kWhere] = sync.stream_id != 0 ? absl::StrCat("stream ", sync.stream_id) : "";
    if (sync.stream_id != 0) row[kStream] = Count(sync.stream_id);
  }

  void Add(const Allocation& event) {
    Row& row = NewRow({event.time_ns, event.time_ns}, event.process, event.correlation);
    row[kDuration] = Cell();
    row[kKind] = event.is_release ? "release" : "allocation";
    row[kName] = absl::StrCat(std::string(MemoryName(event.kind)), " memory");
    row[kDevice] = Count(event.device);
    row[kWhere] = absl::StrCat("GPU ", event.device);
    row[kBytes] = Count(event.bytes);
    row[kAddress] = absl::StrCat("0x", absl::Hex(event.address));
    row[kDetails] = BytesText(static_cast<double>(event.bytes));
  }

  Row& NewRow(Interval time, uint32_t process, uint64_t correlation) {
    Row& row = row_;
    row.assign(kFieldCount, Cell());
    row[kStart] = time.start_ns;
    row[kDuration] = time.duration_ns();
    row[kPid] = row[kShownPid] = Count(trace_.processes[process].info.pid);
    row[kRank] = row[kShownRank] = RankOf(trace_.processes[process]);
    row[kTiming] = "traced";
    row[kDetails] = row[kShownArguments] = "";
    if (correlation != 0) row[kCorrelation] = Count(correlation);
    return row;
  }

  Row& NewThreadRow(Interval time, uint32_t thread, uint64_t correlation, const char* kind) {
    Row& row = NewRow(time, trace_.threads[thread].process, correlation);
    row[kKind] = kind;
    row[kThread] = Count(trace_.threads[thread].id);
    row[kWhere] = absl::StrCat("thread ", trace_.threads[thread].id);
    return row;
  }

  static void FillStream(const Stream& stream, Row& row) {
    row[kDevice] = Count(stream.key.device);
    row[kStream] = Count(stream.key.id);
    row[kWhere] = absl::StrCat("GPU ", stream.key.device, " ", StreamLabel(stream));
    if (!stream.name.empty()) row[kStreamName] = stream.name;
  }

  void FillArguments(uint32_t list, Row& row) const {
    if (list == 0) return;
    const std::vector<Argument> arguments = trace_.ArgumentsOf(list);
    row[kArguments] = ArgumentsJson(arguments);
    row[kShownArguments] = ArgumentsText(arguments);
  }

  void FillKernel(const GpuWork& item, Row& row) {
    std::string& name = kernel_names_[trace_.kernels[item.detail].name];
    if (name.empty()) name = QualifiedName(trace_.KernelName(item.detail));
    const LaunchShape& shape = trace_.kernels[item.detail].shape;
    row[kKind] = "kernel";
    row[kName] = name;
    row[kGrid] = DimensionsText(shape.grid);
    row[kBlock] = DimensionsText(shape.block);
    row[kRegisters] = Count(shape.registers_per_thread);
    row[kStaticShared] = Count(shape.static_shared_bytes);
    row[kDynamicShared] = Count(shape.dynamic_shared_bytes);
    row[kDetails] =
        absl::StrCat("<<<", DimensionsText(shape.grid), ", ", DimensionsText(shape.block), ">>>",
                     item.timing == Timing::kReplayed ? " replayed" : "");
  }

  void FillGraphNode(const GraphNode& node, Row& row) const {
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

  static void FillTransfer(const Transfer& transfer, Row& row) {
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
  std::vector<std::string> kernel_names_;  // By text.
  Row row_;
};

// A selection keeps every span and allocation of a process, so a filter's effect on them is made
// here.
std::vector<Span> SpansAmongEvents(const Trace& trace) {
  if (!trace.is_filtered) return trace.spans;
  std::vector<Interval> times;
  times.reserve(trace.spans.size());
  for (const Span& span : trace.spans) times.push_back(span.time);
  const IntervalSet in_spans(std::exchange(times, {}));
  const auto add = [&](const auto& event) {
    if (in_spans.LengthIn(event.time) > 0) AppendMerged(event.time, times);
  };
  std::for_each(trace.ranges.begin(), trace.ranges.end(), add);
  std::for_each(trace.calls.begin(), trace.calls.end(), add);
  const IntervalSet covered(std::move(times));
  const Filter filter{.window = trace.window};
  std::vector<Span> spans;
  std::ranges::copy_if(trace.spans, std::back_inserter(spans), [&](const Span& span) {
    return covered.LengthIn(span.time) > 0 && filter.Keeps(span.time);
  });
  return spans;
}

std::vector<Allocation> AllocationsAmongEvents(const Model& trace) {
  if (!trace.is_filtered) return trace.allocations;
  const Filter filter{.window = trace.window};
  std::vector<Allocation> events;
  std::ranges::copy_if(trace.allocations, std::back_inserter(events), [&](const Allocation& each) {
    const uint32_t call = trace.links().Find({each.process, each.correlation});
    return filter.Keeps(Interval{each.time_ns, each.time_ns}) &&
           (call != kNoEvent ? trace.calls.Has(call) : trace.window.has_value());
  });
  return events;
}

int64_t StartOf(const Allocation& event) { return event.time_ns; }
int64_t StartOf(const auto& event) { return event.time.start_ns; }

// Visits the events of lists that are each by start. Of equal starts, the earlier list's come
// first.
template <typename Visit, typename... Lists>
void ForEachByStart(const Visit& visit, const Lists&... lists) {
  [&](auto... next) {
    while (((next != lists.end()) || ...)) {
      const int64_t start_ns = std::min({(next != lists.end() ? StartOf(*next) : INT64_MAX)...});
      const auto visit_those_now = [&](auto& event, const auto& list) {
        for (; event != list.end() && StartOf(*event) <= start_ns; ++event) visit(*event);
      };
      (visit_those_now(next, lists), ...);
    }
  }(lists.begin()...);
}

}  // namespace

Table EventTable(const Model& trace) {
  Table table{.name = "events", .columns = Columns(trace)};
  std::vector<Span> spans = SpansAmongEvents(trace);
  std::vector<Allocation> allocations = AllocationsAmongEvents(trace);
  // A thousand samples a second would bury the events.
  const EventList<Slice> slices =
      trace.slices.Where([&](const Slice& slice) { return !IsThreadState(trace, slice); });
  if (trace.work.empty() && trace.calls.empty() && trace.ranges.empty() && trace.syncs.empty() &&
      slices.empty() && spans.empty() && allocations.empty()) {
    return table;
  }
  table.stream = [&trace, slices, spans = std::move(spans),
                  allocations = std::move(allocations)](const RowVisitor& visit) {
    Lister lister(trace);
    const auto is_timed = [](const GpuWork& item) { return item.timing != Timing::kUntimed; };
    ForEachByStart([&](const auto& event) { visit(lister.RowOf(event)); }, trace.ranges,
                   trace.calls, spans, trace.syncs, trace.work.Where(is_timed), slices,
                   allocations);
    for (const GpuWork& item : trace.work) {
      if (!is_timed(item)) visit(lister.RowOf(item));
    }
  };
  return table;
}

}  // namespace klt::viewer
