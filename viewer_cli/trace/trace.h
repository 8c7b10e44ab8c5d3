// A trace in memory. Events name their thread, stream, kernel and texts by index into Trace's
// vectors. Times are nanoseconds from the start of the earliest recording.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "proto/events.h"
#include "viewer_cli/trace/event_list.h"

namespace klt::viewer {

struct EventCounts {
  uint64_t kernels = 0;
  uint64_t transfers = 0;
  uint64_t syncs = 0;
  uint64_t calls = 0;
  uint64_t ranges = 0;
  uint64_t counters = 0;
  uint64_t allocations = 0;
  uint64_t slices = 0;
  uint64_t extra_copies = 0;  // Of batches, beyond the one that `transfers` counts for each.
  uint64_t samples = 0;       // Of DeviceSamples. No events, and so not in the total.
  uint64_t untimed = 0;       // Without replayed launches, whose counters give their time.

  uint64_t total() const {
    return kernels + transfers + syncs + calls + ranges + counters + allocations + slices;
  }
};

// One recording. The counts are of the whole recording, whatever was filtered out.
struct Process {
  uint64_t recording_id = 0;
  ProcessInfo info{};
  uint32_t minor_version = 0;
  int64_t end_ns = 0;
  Interval unix_life{};            // From its start to its end, to compare with other traces.
  std::optional<uint32_t> rank{};  // In a job of many processes.
  // When it recorded, in order: all of its life unless info.has_windows. Nothing is known of the
  // time in between, but GPU work may run on into it.
  std::vector<Interval> windows{};
  bool complete = false;   // Its last chunk is here.
  bool is_paused = false;  // It is not, but every window was closed and written.
  uint64_t lost_chunks = 0;
  EventCounts counts{};
  std::map<uint32_t, DeviceInfo> devices{};
  std::vector<Notice> notices{};
  std::map<std::string, uint64_t> losses{};
};

struct Thread {
  uint32_t process = 0;
  uint32_t id = 0;
  std::string name{};
  std::optional<int32_t> priority{};
  // These are of the whole recording, whatever was filtered out, if its calls were loaded at all.
  uint64_t launch_calls = 0;
  bool has_ranges = false;
  bool has_bare_backward_node = false;  // One that lies in no other kind of range.
};

struct Stream {
  uint32_t process = 0;
  StreamKey key{};
  std::string name{};  // Given through NVTX.
};

// A distinct kernel: name, code and launch shape.
struct Kernel {
  uint32_t name = 0;
  uint32_t code_variant = 0;
  LaunchShape shape{};
  uint32_t whole_graph = 0;  // If not 0, it is no kernel but this CUDA graph, traced as one.
};

// An NVTX range as it was open when a graph node was captured.
struct RangeName {
  uint32_t name = 0;
  uint32_t domain = 0;
};

struct GraphNode {
  uint64_t id = 0;     // CUPTI's: the graph in the upper half, the node in the lower.
  uint32_t scope = 0;  // Into Trace::scopes.
  uint32_t python_stack = 0;
};

struct Frame {
  uint32_t module = 0;  // Into Trace::modules.
  uint64_t address = 0;
};

// As in trace.proto, with indices into Trace::texts. A member that is called python_stack is the
// index of an innermost frame in Trace::python_frames. Equal stacks have one index, also across
// processes.
struct PythonFrame {
  uint32_t caller = 0;  // It has a lower index.
  uint32_t file = 0;
  uint32_t function = 0;
  uint32_t line = 0;
  uint32_t module_path = 0;
  uint32_t module_class = 0;
  bool is_backward_node = false;
};

enum class Timing : uint8_t {
  kTraced,
  kReplayed,  // The duration is the counters'; it is placed at the end of its replay.
  kUntimed,   // It ran, and `time` means nothing.
};

// This and the other events of an EventList are temporary copies, which is why they have no
// address.
struct GpuWork {
  Interval time{};
  uint64_t correlation = 0;
  uint32_t stream = 0;
  uint32_t detail = 0;  // Into Trace::kernels if is_kernel, else into Trace::transfers.
  uint32_t graph_node = 0;
  bool is_kernel = false;
  Timing timing = Timing::kTraced;
  uint32_t id = 0;

  constexpr auto Fields() {
    return std::tie(time, correlation, stream, detail, graph_node, is_kernel, timing);
  }
  void operator&() const = delete;
};

struct Call {
  Interval time{};
  uint64_t correlation = 0;
  uint32_t thread = 0;
  uint32_t name = 0;
  uint32_t result = 0;
  uint32_t stack = 0;
  uint32_t python_stack = 0;
  uint32_t id = 0;

  constexpr auto Fields() {
    return std::tie(time, correlation, thread, name, result, stack, python_stack);
  }
  void operator&() const = delete;
};

struct Sync {
  Interval time{};
  uint64_t correlation = 0;
  uint32_t process = 0;
  uint32_t stream_id = 0;
  SyncKind kind = SyncKind::kUnknown;
  uint32_t id = 0;

  constexpr auto Fields() { return std::tie(time, correlation, process, stream_id, kind); }
  void operator&() const = delete;
};

struct Range {
  Interval time{};
  uint32_t thread = 0;
  uint32_t name = 0;
  uint32_t domain = 0;
  RangeStyle style = RangeStyle::kPushPop;
  bool is_cut = false;  // Not all of it was recorded: it reaches beyond the recording or a window.
  uint32_t arguments = 0;  // For Trace::ArgumentsOf.
  uint32_t id = 0;

  constexpr auto Fields() { return std::tie(time, thread, name, domain, style, is_cut, arguments); }
  void operator&() const = delete;
};

// A lane of slices.
struct Track {
  uint32_t process = 0;
  uint32_t kind = 0;  // Into Trace::texts.
  TrackUse use = TrackUse::kNone;
  TrackOwner owner = TrackOwner::kThread;
  uint32_t thread = 0;               // Into Trace::threads, if a thread owns it.
  uint32_t stream = 0;               // Into Trace::streams, if a stream owns it.
  std::optional<uint32_t> device{};  // Unless a thread owns it.
};

// The general kind of event: a migration, a host function, or whatever a later version records.
struct Slice {
  Interval time{};
  uint64_t correlation = 0;
  uint32_t track = 0;
  uint32_t name = 0;
  uint32_t arguments = 0;  // For Trace::ArgumentsOf.
  uint32_t stack = 0;
  uint32_t python_stack = 0;
  uint32_t id = 0;

  constexpr auto Fields() {
    return std::tie(time, correlation, track, name, arguments, stack, python_stack);
  }
  void operator&() const = delete;
};

// An Argument whose name and text are indices into Trace::texts.
struct StoredArgument {
  uint64_t bits = 0;
  uint32_t name = 0;
  uint32_t text = 0;
  ArgumentType type = ArgumentType::kUnsigned;
};

struct Span {
  Interval time{};
  uint64_t correlation = 0;
  uint32_t thread = 0;
  SpanKind kind = SpanKind::kUnknown;
  int64_t kernel_ns = 0;  // Of a replay: the one run that the program itself asked for.
};

struct Allocation : AllocationEvent {
  uint32_t process = 0;
};

// Names a call, and the GPU work that it submitted, across processes.
using CallKey = std::pair<uint32_t, uint64_t>;
// Names one launch of a kernel. All nodes of a graph share the call that launched it, so the second
// part is the index into Trace::graph_nodes.
using LaunchId = std::pair<CallKey, uint32_t>;

struct Counters {
  uint32_t process = 0;
  uint32_t device = 0;
  uint32_t kernel = 0;
  uint64_t correlation = 0;
  uint64_t launch = 0;
  uint32_t passes = 0;
  CounterMethod method = CounterMethod::kUnknown;
  CacheState cache = CacheState::kUnknown;
  uint32_t metric_list = 0;
  std::vector<double> values{};
  bool ran_apart = false;  // The launch itself was not replayed, and is traced.
  ClockReadings clocks{};
  Samples samples{};
  std::vector<InstructionValues> instructions{};  // For each method and function.
  uint32_t missing_passes = 0;
  std::optional<float> work_spread{};
  uint64_t group_end_correlation = 0;
  // For sampled counters, whose values are the mean of so many launches.
  uint64_t pooled_launches = 0;
  uint32_t graph_node = 0;

  LaunchId launch_id() const { return {{process, correlation}, graph_node}; }
  // It is of a whole range or graph launch, and `kernel` is only its name.
  bool is_group() const { return group_end_correlation != 0; }
};

// Counters of one GPU, read at intervals.
struct SampleSeries {
  uint32_t process = 0;
  uint32_t device = 0;
  uint32_t metric_list = 0;
  int64_t interval_ns = 0;
  std::vector<Interval> times{};  // In order, with gaps where samples are missing.
  std::vector<float> values{};    // Sample by sample.
};

// Which nodes a selection keeps of the launches of graphs that were traced whole.
struct NodeFilter {
  std::vector<bool> kernels{};  // By kernel. If it is empty, copies pass too.
  std::vector<bool> scopes{};
  EventList<GpuWork> launches_in_part{};  // Only their nodes that were captured in `scopes` pass.
};

struct Trace {
  std::vector<std::string> texts{};  // Each distinct text once; the first is empty.
  std::vector<Process> processes{};
  std::vector<Thread> threads{};
  std::vector<Stream> streams{};
  std::vector<Track> tracks{};
  std::vector<Kernel> kernels{};
  std::vector<Transfer> transfers{};
  std::vector<std::vector<MetricInfo>> metric_lists{};
  std::vector<StoredArgument> arguments{};
  std::vector<uint32_t> argument_ends{0};  // Where each event's arguments end. The first has none.
  // In each of these the first entry is empty, and stands for none.
  std::vector<GraphNode> graph_nodes = std::vector<GraphNode>(1);
  std::vector<std::vector<RangeName>> scopes{{}};  // Outermost first.
  std::vector<ModuleInfo> modules = std::vector<ModuleInfo>(1);
  std::vector<std::vector<Frame>> stacks{{}};  // Innermost first.
  std::vector<PythonFrame> python_frames = std::vector<PythonFrame>(1);

  // By start; a range comes before those inside it.
  EventList<GpuWork> work{};
  EventList<Call> calls{};
  EventList<Sync> syncs{};
  EventList<Range> ranges{};
  EventList<Slice> slices{};
  std::vector<Span> spans{};
  std::vector<Allocation> allocations{};
  std::vector<Counters> counters{};  // By process and launch.
  std::vector<SampleSeries> samples{};

  std::map<uint64_t, std::string> cubins{};          // By id; only whole ones.
  std::map<std::string, SourceFile> source_files{};  // By path.
  std::vector<Comment> comments{};                   // Oldest first.

  int64_t origin_unix_ns = 0;        // The moment that is 0 here.
  bool is_filtered = false;          // By -k, --nvtx or --time.
  std::optional<Interval> window{};  // What a time filter asked for.
  NodeFilter node_filter{};
  std::vector<std::string> file_problems{};  // Damage, and part files that were not read.

  const std::string& KernelName(uint32_t kernel) const { return texts[kernels[kernel].name]; }
  bool IsWholeGraph(const GpuWork& item) const {
    return item.is_kernel && kernels[item.detail].whole_graph != 0;
  }
  uint32_t PidOf(const Thread& thread) const { return processes[thread.process].info.pid; }
  CallKey KeyOf(const GpuWork& item) const {
    return {streams[item.stream].process, item.correlation};
  }
  LaunchId LaunchIdOf(const GpuWork& item) const { return {KeyOf(item), item.graph_node}; }
  CallKey KeyOf(const Sync& sync) const { return {sync.process, sync.correlation}; }
  CallKey KeyOf(const Call& call) const { return {threads[call.thread].process, call.correlation}; }
  CallKey KeyOf(const Span& span) const { return {threads[span.thread].process, span.correlation}; }
  CallKey KeyOf(const Slice& slice) const {
    return {tracks[slice.track].process, slice.correlation};
  }

  // They point into `texts`.
  std::vector<Argument> ArgumentsOf(uint32_t list) const;

  // Nothing if the metric was not taken, or the GPU gave no value.
  std::optional<double> ValueOf(const Counters& launch, std::string_view metric) const;
};

}  // namespace klt::viewer
