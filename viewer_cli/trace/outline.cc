#include "viewer_cli/trace/outline.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "common/run/ranks.h"
#include "proto/chunk_builder.h"
#include "proto/notices.h"
#include "proto/trace.pb.h"
#include "viewer_cli/trace/column_values.h"

namespace klt::viewer {
namespace {

// Far beyond any real clock, and small enough that sums and differences of times cannot overflow.
constexpr int64_t kLatestClockNs = int64_t{1} << 61;

int64_t Plausible(int64_t ns) { return std::clamp<int64_t>(ns, 0, kLatestClockNs); }

Dim3 Dimensions(const google::protobuf::RepeatedField<uint32_t>& values) {
  Dim3 dimensions{};
  std::copy_n(values.begin(), std::min(values.size(), 3), dimensions.begin());
  return dimensions;
}

Topology TopologyOf(const pb::Topology& entry) {
  Topology topology{.pci_address = entry.pci_address(),
                    .local_cpus = entry.local_cpus(),
                    .allowed_cpus = entry.allowed_cpus()};
  if (entry.has_numa_node()) topology.numa_node = entry.numa_node();
  if (!entry.knows_links()) return topology;
  auto& peers = topology.link_peers.emplace();
  for (const pb::Link& link : entry.link()) peers[link.index()] = link.peer();
  return topology;
}

// Chunks may come in any order, so an entry that knows less never replaces one that knows more.
void AddDescription(const pb::Chunk& chunk, Recording& recording, Process& process) {
  if (chunk.has_process() && chunk.process().cupti_version() >= process.info.cupti_version) {
    process.info = InfoOf(chunk.process());
    process.rank = RankIn(process.info.environment);
  }
  for (const pb::Device& entry : chunk.device()) {
    DeviceInfo& device = process.devices[entry.index()];
    device.index = entry.index();
    if (!entry.name().empty()) device.name = entry.name();
    if (!entry.chip().empty()) device.chip = entry.chip();
    device.memory_bytes = std::max(device.memory_bytes, entry.memory_bytes());
    device.attributes.insert(entry.attribute().begin(), entry.attribute().end());
    if (entry.has_topology()) device.topology = TopologyOf(entry.topology());
  }
  for (const pb::Notice& entry : chunk.notice()) {
    if (recording.notices.emplace(entry.code(), entry.message()).second) {
      process.notices.push_back({entry.code(), entry.message()});
    }
  }
  if (chunk.sequence() == recording.last_sequence) {
    const pb::Notice& entry = chunk.interim_notice();
    recording.interim_notice.reset();
    if (chunk.has_interim_notice()) recording.interim_notice = {entry.code(), entry.message()};
  }
  for (const pb::Loss& loss : chunk.loss()) {
    uint64_t& count = process.losses[loss.name()];
    count = std::max(count, loss.count());
  }
  process.complete = process.complete || chunk.last();
  process.minor_version = chunk.minor_version();
  process.end_ns = std::max(process.end_ns, Plausible(chunk.clock().monotonic_ns()));
}

template <typename Blocks>
uint64_t CountRows(const Blocks& blocks, uint64_t& untimed) {
  uint64_t rows = 0;
  for (const auto& block : blocks) {
    rows += block.times().duration_ns_size();
    untimed += block.times().untimed_row_size();
  }
  return rows;
}

Recording::IdPairs Zip(const google::protobuf::RepeatedField<uint64_t>& first,
                       const google::protobuf::RepeatedField<uint64_t>& second) {
  Recording::IdPairs pairs(first.size());
  for (int i = 0; i < first.size(); ++i) pairs[i] = {first[i], At(second, i)};
  return pairs;
}

// After the process's times have been shifted.
void SetWindows(const Recording& recording, Process& process) {
  if (!process.info.has_windows) {
    process.windows = {{process.info.start_ns, std::max(process.info.start_ns, process.end_ns)}};
    return;
  }
  process.is_paused = !process.complete && !notice::AnyBlamesDisk(process.notices);
  for (const auto& [start_ns, end_ns] : recording.window_ends) {
    Interval window{start_ns + recording.shift_ns,
                    end_ns != 0 ? end_ns + recording.shift_ns : process.end_ns};
    window.end_ns = std::max(window.start_ns, window.end_ns);
    if (!process.windows.empty()) {
      process.windows.back().end_ns = std::min(process.windows.back().end_ns, window.start_ns);
    }
    process.windows.push_back(window);
    if (end_ns == 0) process.is_paused = false;
  }
}

}  // namespace

ProcessInfo InfoOf(const pb::Process& process) {
  return {.pid = process.pid(),
          .parent_pid = process.parent_pid(),
          .host = process.host(),
          .clock_domain = process.clock_domain(),
          .arguments = {process.argument().begin(), process.argument().end()},
          .environment = {process.environment().begin(), process.environment().end()},
          .options = process.options(),
          .producer = process.producer(),
          .start_ns = Plausible(process.start_ns()),
          .cupti_version = process.cupti_version(),
          .driver_version = process.driver_version(),
          .has_windows = process.has_windows()};
}

FirstClock ClockOf(const pb::Chunk& chunk) {
  return {chunk.sequence(),
          {Plausible(chunk.clock().monotonic_ns()), Plausible(chunk.clock().unix_ns())}};
}

int64_t StartWithoutDescription(const pb::Chunk& chunk) {
  return Plausible(chunk.start_ns() != 0 ? chunk.start_ns() : chunk.clock().monotonic_ns());
}

Outline::Outline(Trace& trace, Definitions definitions) : trace_(trace), definitions_(definitions) {
  InternText("");
}

uint32_t Outline::InternText(const std::string& text) {
  const auto [entry, is_new] = texts_.try_emplace(text, trace_.texts.size());
  if (is_new) trace_.texts.push_back(text);
  return entry->second;
}

uint32_t Outline::TextOf(const Recording& recording, uint64_t id) {
  if (id == 0) return 0;
  const auto found = recording.texts.find(id);
  return found != recording.texts.end() ? found->second : LostText();
}

void Outline::AddProblems(std::vector<std::string>& problems) const {
  if (!has_cut_texts_) return;
  problems.push_back(absl::StrCat("names of over ", kMaxTextBytes >> 20, " MiB were cut to that"));
}

void Outline::Add(const pb::Chunk& chunk, const SkimmedRows& skimmed, const ChunkPlace& place) {
  if (chunk.recording_id() == 0) {
    if (attachments_.insert(chunk.sequence()).second) AddAttachments(chunk);
    return;
  }
  const auto [entry, is_new] = processes_.try_emplace(chunk.recording_id(), recordings_.size());
  if (is_new) {
    recordings_.emplace_back();
    trace_.processes.push_back({.recording_id = chunk.recording_id(),
                                .info = {.start_ns = StartWithoutDescription(chunk)}});
  }
  Recording& recording = recordings_[entry->second];
  Process& process = trace_.processes[entry->second];
  if (!recording.sequences.insert(chunk.sequence()).second) return;
  recording.first_clock.KeepEarlier(ClockOf(chunk));
  recording.last_sequence = std::max(recording.last_sequence, chunk.sequence());
  AddDescription(chunk, recording, process);
  if (definitions_ == Definitions::kKept) {
    AddDefinitions(chunk, recording);
    AddContexts(chunk, recording);
    chunks_.push_back({entry->second, place});
  }
  for (const pb::Window& window : chunk.window()) {
    int64_t& end_ns = recording.window_ends[Plausible(window.start_ns())];
    end_ns = std::max(end_ns, Plausible(window.end_ns()));
  }

  EventCounts& counts = process.counts;
  counts.kernels += skimmed.kernels.all;
  recording.untimed_kernels += skimmed.kernels.untimed;
  counts.calls += skimmed.calls.all;
  counts.untimed += skimmed.calls.untimed + skimmed.ranges.untimed;
  counts.transfers += CountRows(chunk.transfers(), counts.untimed);
  for (const pb::TransferColumns& block : chunk.transfers()) {
    for (const uint64_t copies : block.copy_count()) counts.extra_copies += CopyCountOf(copies) - 1;
  }
  for (const pb::SliceColumns& block : chunk.slices()) {
    // What a thread did is sampled whether or not the program does any work.
    if (block.track().owner() == pb::OWNER_THREAD && block.track().use() == pb::USE_NONE) continue;
    counts.slices += CountRows(std::span(&block, 1), counts.untimed);
  }
  counts.syncs += CountRows(chunk.syncs(), counts.untimed);
  counts.ranges += skimmed.ranges.all;
  counts.allocations += CountRows(chunk.allocations(), counts.untimed);
  counts.counters += chunk.counters_size();
  for (const pb::Counters& launch : chunk.counters()) {
    if (launch.group_end_correlation() != 0) {
      recording.needs_all_work = true;
      continue;
    }
    if (definitions_ == Definitions::kKept)
      recording.profiled_launches.insert(launch.correlation());
    if (!launch.ran_apart()) ++recording.replayed_kernels;
  }
  for (const pb::DeviceSamples& block : chunk.device_samples()) {
    counts.samples += block.samples().duration_ns_size();
    recording.needs_all_work = true;
  }
  for (const pb::Span& span : chunk.span()) {
    if (span.kind() == pb::SPAN_COUNTER_PASSES) recording.needs_all_work = true;
  }
}

void Outline::AddAttachments(const pb::Chunk& chunk) {
  for (const pb::SourceFile& file : chunk.source_file()) {
    trace_.source_files[file.path()] = {file.path(), file.content(), file.modified_unix_s()};
  }
  for (const pb::Comment& comment : chunk.comment()) {
    trace_.comments.push_back({comment.text(), comment.author(), Plausible(comment.unix_ns()),
                               comment.kernel(), comment.section()});
  }
}

void Outline::AddDefinitions(const pb::Chunk& chunk, Recording& recording) {
  for (const pb::Text& text : chunk.text()) {
    const bool is_too_long = text.text().size() > kMaxTextBytes;
    has_cut_texts_ = has_cut_texts_ || is_too_long;
    recording.texts[text.id()] =
        is_too_long ? InternText(text.text().substr(0, kMaxTextBytes)) : InternText(text.text());
  }
  for (const pb::Kernel& kernel : chunk.kernel()) {
    recording.kernels[kernel.id()] = {kernel.name_id(),
                                      {.grid = Dimensions(kernel.grid()),
                                       .block = Dimensions(kernel.block()),
                                       .cluster = Dimensions(kernel.cluster()),
                                       .registers_per_thread = kernel.registers_per_thread(),
                                       .static_shared_bytes = kernel.static_shared_bytes(),
                                       .dynamic_shared_bytes = kernel.dynamic_shared_bytes(),
                                       .local_bytes_per_thread = kernel.local_bytes_per_thread(),
                                       .shared_config_bytes = kernel.shared_config_bytes()},
                                      kernel.whole_graph()};
  }
  for (const pb::MetricList& list : chunk.metric_list()) {
    if (!recording.metric_lists.try_emplace(list.id(), trace_.metric_lists.size()).second) continue;
    std::vector<MetricInfo>& metrics = trace_.metric_lists.emplace_back();
    for (const pb::Metric& metric : list.metric())
      metrics.push_back({metric.name(), metric.unit()});
  }
  for (const pb::ThreadName& name : chunk.thread_name()) {
    Thread& thread = recording.named_threads[name.thread()];
    thread.name = name.name();
    if (name.has_priority()) thread.priority = name.priority();
  }
  for (const pb::StreamName& name : chunk.stream_name()) {
    recording.stream_names[StreamKeyOf(name.stream())] = name.name();
  }
  for (const pb::CategoryName& name : chunk.category_name()) {
    const uint32_t domain = InternText(name.domain());
    recording.category_names[{domain, name.category()}] = InternText(name.name());
  }
  for (const pb::CodeVariant& code : chunk.code_variant()) {
    recording.code_variants[{code.correlation(), code.graph_node()}] = code.variant();
  }
}

// Where graph nodes were captured, and where calls were made.
void Outline::AddContexts(const pb::Chunk& chunk, Recording& recording) {
  for (const pb::Scope& scope : chunk.scope()) {
    recording.scopes[scope.id()] = Zip(scope.name_id(), scope.domain_id());
  }
  for (const pb::GraphNodeColumns& block : chunk.graph_nodes()) {
    const int rows = block.node_delta_size();
    const std::vector<uint64_t> nodes = RunningSums(block.node_delta(), rows);
    const std::vector<uint64_t> originals = RunningSums(block.original_delta(), rows);
    for (int row = 0; row < rows; ++row) {
      // CUPTI may announce a copy as a new node first.
      Recording::NodeOrigin& origin = recording.node_origins[nodes[row]];
      if (origin.original != 0) continue;
      origin.original = originals[row];
      // A node's scope and its stack may come in two rows.
      if (const uint64_t id = At(block.scope_id(), row); id != 0) origin.scope_id = id;
      if (const uint64_t id = At(block.python_frame_id(), row); id != 0)
        origin.python_frame_id = id;
    }
  }
  for (const pb::Module& module : chunk.module()) {
    const auto [entry, is_new] =
        modules_.try_emplace({module.path(), module.build_id()}, trace_.modules.size());
    if (is_new) trace_.modules.push_back({module.path(), module.build_id()});
    recording.modules[module.id()] = entry->second;
  }
  for (const pb::Stack& stack : chunk.stack()) {
    recording.stacks[stack.id()] = Zip(stack.module_id(), stack.address());
  }
  for (const pb::PythonFrame& frame : chunk.python_frame()) {
    // In a damaged file, any other order could be a circle.
    const uint64_t caller_id = frame.caller_id() < frame.id() ? frame.caller_id() : 0;
    recording.python_frames[frame.id()] = {caller_id,
                                           frame.file_id(),
                                           frame.function_id(),
                                           frame.line(),
                                           frame.module_path_id(),
                                           frame.module_class_id(),
                                           frame.is_backward_node()};
  }
  for (const pb::CallStackColumns& block : chunk.call_stacks()) {
    const int rows = block.stack_id_size();
    const std::vector<uint64_t> correlations = RunningSums(block.correlation_delta(), rows);
    for (int row = 0; row < rows; ++row) {
      recording.call_stacks[correlations[row]] = block.stack_id(row);
    }
  }
}

void Outline::Finish() {
  TimeAxis axis;
  for (size_t i = 0; i < recordings_.size(); ++i) {
    axis.Add(trace_.processes[i].info, recordings_[i].first_clock.reading);
  }
  Finish(axis);
}

void Outline::Finish(const TimeAxis& axis) {
  trace_.origin_unix_ns = axis.FindOrigin();
  for (size_t i = 0; i < recordings_.size(); ++i) {
    Recording& recording = recordings_[i];
    Process& process = trace_.processes[i];
    recording.shift_ns =
        axis.ShiftOf(process.info, recording.first_clock.reading) - trace_.origin_unix_ns;
    process.info.start_ns += recording.shift_ns;
    process.end_ns += recording.shift_ns;
    process.unix_life = {trace_.origin_unix_ns + process.info.start_ns,
                         trace_.origin_unix_ns + process.end_ns};
    SetWindows(recording, process);
    if (recording.interim_notice) process.notices.push_back(*recording.interim_notice);
    process.lost_chunks = recording.last_sequence + 1 - recording.sequences.size();
    process.counts.untimed +=
        recording.untimed_kernels - std::min(recording.untimed_kernels, recording.replayed_kernels);
  }
  std::stable_sort(trace_.comments.begin(), trace_.comments.end(),
                   [](const Comment& a, const Comment& b) { return a.unix_ns < b.unix_ns; });
}

}  // namespace klt::viewer
