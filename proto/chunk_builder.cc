#include "proto/chunk_builder.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <protozero/pbf_writer.hpp>
#include <unordered_map>
#include <utility>

#include "proto/chunk_frame.h"
#include "proto/event_blocks.h"
#include "proto/fields.h"

namespace klt {
namespace {

using protozero::pbf_writer;

// Together they keep a chunk near 1 MiB: little to lose to damage, and little to hold in memory.
constexpr size_t kMaxEventsPerChunk = 100'000;
constexpr size_t kMaxMessageBytesPerChunk = size_t{1} << 20;
constexpr size_t kMaxOpenRangeBytes = kMaxChunkBodyBytes / 4;
constexpr size_t kBytesPerOpenRange = 48;

// Every definition has its id in this field.
constexpr uint32_t kIdField = 1;

template <typename Key, typename Block>
void WriteBlocks(pbf_writer& chunk, uint32_t field, const std::map<Key, Block>& blocks) {
  for (const auto& [key, block] : blocks) {
    pbf_writer message(chunk, field);
    block.Write(message, key);
  }
}

template <typename Block>
void WriteBlock(pbf_writer& chunk, uint32_t field, const std::optional<Block>& block) {
  if (!block) return;
  pbf_writer message(chunk, field);
  block->Write(message);
}

void WriteSamples(pbf_writer& parent, uint32_t field, uint64_t list_id, const Samples& samples) {
  namespace f = field::samples;
  pbf_writer message(parent, field);
  message.add_uint64(f::kMetricListId, list_id);
  message.add_int64(f::kStartNs, samples.start_ns);
  message.add_packed_int64(f::kDurationNs, samples.durations_ns.begin(),
                           samples.durations_ns.end());
  message.add_packed_float(f::kValue, samples.values.begin(), samples.values.end());
}

template <typename Block>
Block& Begun(std::optional<Block>& block) {
  return block ? *block : block.emplace();
}

}  // namespace

struct ChunkBuilder::Pending {
  std::map<StreamKey, KernelBlock> kernels;
  std::map<StreamKey, TransferBlock> transfers;
  std::map<uint32_t, SyncBlock> syncs;
  std::map<uint32_t, CallBlock> calls;
  std::map<uint32_t, RangeBlock> ranges;
  std::map<uint32_t, RangeBlock> open_ranges;
  std::map<SliceBlock::Key, SliceBlock> slices;
  std::map<uint32_t, AllocationBlock> allocations;
  std::optional<GraphNodeBlock> graph_nodes;
  std::optional<CallStackBlock> call_stacks;
  std::unordered_map<PythonStack, uint64_t> python_frame_ids;
  std::string messages;   // Definitions and the rarer events, as encoded fields of the chunk.
  std::string last_text;  // Names come in runs, and comparing is cheaper than hashing.
  uint64_t last_text_id = 0;
  size_t events = 0;  // An argument counts as one.
  size_t open_range_count = 0;
  size_t open_range_bytes = 0;
  Interval bounds;
};

ChunkBuilder::ChunkBuilder(uint64_t recording_id, uint64_t run_id, Output output)
    : recording_id_(recording_id),
      run_id_(run_id),
      output_(std::move(output)),
      pending_(std::make_unique<Pending>()) {}

ChunkBuilder::~ChunkBuilder() = default;

void ChunkBuilder::Add(const KernelEvent& event) {
  BeginEvent(event.work.time);
  pending_->kernels[event.work.stream].Add(event.work, KernelId(event));
}

void ChunkBuilder::Add(const TransferEvent& event) {
  BeginEvent(event.work.time);
  pending_->transfers[event.work.stream].Add(event);
}

void ChunkBuilder::Add(const SyncEvent& event) {
  BeginEvent(event.time);
  pending_->syncs[event.context].Add(event);
}

void ChunkBuilder::Add(const CallEvent& event) {
  BeginEvent(event.time);
  pending_->calls[event.thread].Add(event, TextId(event.name), PythonFrameId(event.python_stack));
}

void ChunkBuilder::Add(const RangeEvent& event) {
  BeginEvent(event.time, event.arguments.size());
  pending_->ranges[event.thread].Add(event, [this](std::string_view text) { return TextId(text); });
}

void ChunkBuilder::Add(const SliceEvent& event) {
  // A track takes as many fields as two streams do, and a reader limits those of a chunk.
  BeginEvent(event.time, 1 + event.arguments.size());
  const SliceTrack& track = event.track;
  pending_->slices[{TextId(track.kind), track.use, track.owner, track.thread, track.stream}].Add(
      event, [this](std::string_view text) { return TextId(text); },
      PythonFrameId(event.python_stack), event.stack.empty() ? 0 : StackId(event.stack));
}

bool ChunkBuilder::AddOpenRange(const RangeEvent& event) {
  const auto charge = [this](std::string_view first, std::string_view second) {
    pending_->open_range_bytes += kBytesPerOpenRange + std::min(first.size(), kMaxTextBytes) +
                                  std::min(second.size(), kMaxTextBytes);
  };
  charge(event.name, event.domain);
  for (const Argument& argument : event.arguments) charge(argument.name, argument.text);
  if (pending_->open_range_bytes > kMaxOpenRangeBytes) return false;
  ++pending_->open_range_count;
  pending_->open_ranges[event.thread].Add(event,
                                          [this](std::string_view text) { return TextId(text); });
  return true;
}

void ChunkBuilder::DropOpenRanges() {
  pending_->open_ranges.clear();
  pending_->open_range_count = pending_->open_range_bytes = 0;
}

void ChunkBuilder::Add(const SpanEvent& event) {
  BeginEvent(event.time);
  pbf_writer chunk(pending_->messages);
  pbf_writer message(chunk, field::chunk::kSpan);
  message.add_enum(field::span::kKind, static_cast<int>(event.kind));
  message.add_uint32(field::span::kThread, event.thread);
  message.add_int64(field::span::kStartNs, event.time.start_ns);
  message.add_int64(field::span::kEndNs, event.time.end_ns);
  message.add_uint64(field::span::kCorrelation, event.correlation);
}

void ChunkBuilder::Add(const CountersEvent& event) {
  BeginEvent({});
  const uint64_t name_id = TextId(event.kernel_name);
  const uint64_t list_id = MetricListId(event.metrics);
  const Samples& samples = event.samples;
  const uint64_t sampled_list_id = samples.metrics.empty() ? 0 : MetricListId(samples.metrics);

  namespace f = field::counters;
  pbf_writer chunk(pending_->messages);
  pbf_writer message(chunk, field::chunk::kCounters);
  message.add_uint64(f::kCorrelation, event.correlation);
  message.add_uint64(f::kLaunch, event.launch);
  message.add_uint64(f::kNameId, name_id);
  message.add_uint32(f::kDevice, event.device);
  message.add_enum(f::kMethod, static_cast<int>(event.method));
  message.add_uint32(f::kPasses, event.passes);
  message.add_enum(f::kCache, static_cast<int>(event.cache));
  message.add_uint64(f::kMetricListId, list_id);
  message.add_packed_double(f::kValue, event.values.begin(), event.values.end());
  if (event.ran_apart) message.add_bool(f::kRanApart, true);
  const ClockReadings& clocks = event.clocks;
  message.add_packed_uint32(f::kSmClockMhz, clocks.sm_mhz.begin(), clocks.sm_mhz.end());
  message.add_packed_uint32(f::kMemoryClockMhz, clocks.memory_mhz.begin(), clocks.memory_mhz.end());
  if (sampled_list_id != 0) WriteSamples(message, f::kSamples, sampled_list_id, samples);
  if (event.missing_passes != 0) message.add_uint32(f::kMissingPasses, event.missing_passes);
  if (event.work_spread) message.add_float(f::kWorkSpread, *event.work_spread);
  if (event.group_end_correlation != 0) {
    message.add_uint64(f::kGroupEndCorrelation, event.group_end_correlation);
  }
  if (event.graph_node != 0) message.add_uint64(f::kGraphNode, event.graph_node);
}

void ChunkBuilder::Add(const DeviceSamples& event) {
  const Samples& samples = event.samples;
  BeginEvent({samples.start_ns, std::accumulate(samples.durations_ns.begin(),
                                                samples.durations_ns.end(), samples.start_ns)});
  const uint64_t list_id = MetricListId(samples.metrics);
  namespace f = field::device_samples;
  pbf_writer chunk(pending_->messages);
  pbf_writer message(chunk, field::chunk::kDeviceSamples);
  message.add_uint32(f::kDevice, event.device);
  message.add_int64(f::kIntervalNs, event.interval_ns);
  WriteSamples(message, f::kSamples, list_id, samples);
}

void ChunkBuilder::AddInstructions(uint64_t correlation, const InstructionValues& function,
                                   uint64_t graph_node) {
  BeginEvent({});
  const uint64_t function_id = TextId(function.function);
  const uint64_t list_id = MetricListId(function.metrics);
  namespace f = field::instruction_columns;
  pbf_writer chunk(pending_->messages);
  pbf_writer message(chunk, field::chunk::kInstructions);
  message.add_uint64(f::kCorrelation, correlation);
  message.add_enum(f::kMethod, static_cast<int>(function.method));
  message.add_uint64(f::kStandInCorrelation, function.stand_in_correlation);
  message.add_fixed64(f::kCubinId, function.cubin_id);
  message.add_uint64(f::kFunctionId, function_id);
  message.add_uint64(f::kMetricListId, list_id);
  VarintColumn deltas;
  uint64_t previous = 0;
  for (const uint64_t offset : function.offsets) {
    deltas.AddSigned(static_cast<int64_t>(offset - std::exchange(previous, offset)));
  }
  deltas.Write(message, f::kOffsetDelta);
  message.add_packed_uint64(f::kValue, function.values.begin(), function.values.end());
  message.add_uint32(f::kSamplePeriodCycles, function.sample_period_cycles);
  if (graph_node != 0) message.add_uint64(f::kGraphNode, graph_node);
}

void ChunkBuilder::AddCubin(uint64_t id, std::string_view cubin) {
  namespace f = field::cubin_piece;
  for (size_t offset = 0; offset < cubin.size(); offset += kMaxMessageBytesPerChunk) {
    BeginEvent({});
    const std::string_view piece = cubin.substr(offset, kMaxMessageBytesPerChunk);
    pbf_writer chunk(pending_->messages);
    pbf_writer message(chunk, field::chunk::kCubinPiece);
    message.add_fixed64(f::kCubinId, id);
    message.add_uint64(f::kCubinBytes, cubin.size());
    message.add_uint64(f::kOffset, offset);
    message.add_bytes(f::kContent, piece.data(), piece.size());
  }
}

void ChunkBuilder::Add(const AllocationEvent& event) {
  BeginEvent({event.time_ns, event.time_ns});
  pending_->allocations[event.device].Add(event);
}

void ChunkBuilder::Add(const GraphNodeEvent& event) {
  BeginEvent({});
  Begun(pending_->graph_nodes).Add(event, ScopeId(event.scope), PythonFrameId(event.python_stack));
}

void ChunkBuilder::Add(const CallStackEvent& event) {
  BeginEvent({});
  Begun(pending_->call_stacks).Add(event.correlation, StackId(event.frames));
}

void ChunkBuilder::AddCodeVariant(uint64_t correlation, uint32_t variant, uint64_t graph_node) {
  BeginEvent({});
  pbf_writer chunk(pending_->messages);
  pbf_writer message(chunk, field::chunk::kCodeVariant);
  message.add_uint64(field::code_variant::kCorrelation, correlation);
  message.add_uint32(field::code_variant::kVariant, variant);
  if (graph_node != 0) message.add_uint64(field::code_variant::kGraphNode, graph_node);
}

bool ChunkBuilder::HasNews() const { return pending_->events > 0 || description_.HasNews(); }

void ChunkBuilder::Flush() { WriteChunk(/*last=*/false); }

void ChunkBuilder::Finish(bool is_complete) {
  records_ += pending_->open_range_count;
  WriteChunk(/*last=*/is_complete);
}

void ChunkBuilder::FinishAfterDiscarding(uint64_t chunks_in_file, bool is_complete) {
  pending_ = std::make_unique<Pending>();
  sequence_ = chunks_in_file;
  discards_events_ = false;
  WriteChunk(/*last=*/is_complete);
}

void ChunkBuilder::BeginEvent(Interval time, size_t arguments) {
  if (pending_->events >= kMaxEventsPerChunk ||
      pending_->messages.size() >= kMaxMessageBytesPerChunk) {
    Flush();
  }
  pending_->events += 1 + arguments;
  ++records_;
  if (!IsTimed(time)) return;
  Interval& bounds = pending_->bounds;
  bounds.start_ns = IsTimed(bounds) ? std::min(bounds.start_ns, time.start_ns) : time.start_ns;
  bounds.end_ns = std::max(bounds.end_ns, time.end_ns);
}

uint64_t ChunkBuilder::TextId(std::string_view text) {
  if (text.empty() || discards_events_) return 0;
  text = text.substr(0, kMaxTextBytes);
  if (text == pending_->last_text) return pending_->last_text_id;
  const auto [id, must_write] = texts_.Intern(text, sequence_);
  if (must_write) {
    pbf_writer chunk(pending_->messages);
    pbf_writer message(chunk, field::chunk::kText);
    message.add_uint64(field::text::kId, id);
    message.add_bytes(field::text::kText, text.data(), text.size());
  }
  pending_->last_text = text;
  pending_->last_text_id = id;
  return id;
}

uint64_t ChunkBuilder::KernelId(const KernelEvent& event) {
  namespace f = field::kernel;
  const LaunchShape& shape = event.shape;
  scratch_.clear();
  pbf_writer kernel(scratch_);
  kernel.add_uint64(f::kNameId, TextId(event.name));
  kernel.add_packed_uint32(f::kGrid, shape.grid.begin(), shape.grid.end());
  kernel.add_packed_uint32(f::kBlock, shape.block.begin(), shape.block.end());
  kernel.add_packed_uint32(f::kCluster, shape.cluster.begin(), shape.cluster.end());
  for (const auto& [number, value] : {std::pair{f::kRegistersPerThread, shape.registers_per_thread},
                                      {f::kStaticSharedBytes, shape.static_shared_bytes},
                                      {f::kDynamicSharedBytes, shape.dynamic_shared_bytes},
                                      {f::kLocalBytesPerThread, shape.local_bytes_per_thread},
                                      {f::kSharedConfigBytes, shape.shared_config_bytes},
                                      {f::kWholeGraph, event.whole_graph}}) {
    if (value != 0) kernel.add_uint32(number, value);
  }
  return DefinitionId(kernels_, field::chunk::kKernel, scratch_);
}

uint64_t ChunkBuilder::MetricListId(const std::vector<MetricInfo>& metrics) {
  scratch_.clear();
  pbf_writer list(scratch_);
  for (const MetricInfo& metric : metrics) {
    pbf_writer entry(list, field::metric_list::kMetric);
    entry.add_bytes(field::metric::kName, metric.name);
    entry.add_bytes(field::metric::kUnit, metric.unit);
  }
  return DefinitionId(metric_lists_, field::chunk::kMetricList, scratch_);
}

uint64_t ChunkBuilder::ScopeId(const std::vector<ScopeRange>& scope) {
  if (scope.empty()) return 0;
  VarintColumn name_ids;
  VarintColumn domain_ids;
  for (const ScopeRange& range : scope) {
    name_ids.Add(TextId(range.name));
    domain_ids.Add(TextId(range.domain));
  }
  scratch_.clear();
  pbf_writer fields(scratch_);
  name_ids.Write(fields, field::scope::kNameId);
  domain_ids.Write(fields, field::scope::kDomainId);
  return DefinitionId(scopes_, field::chunk::kScope, scratch_);
}

uint64_t ChunkBuilder::ModuleId(const ModuleInfo* module) {
  if (module == nullptr) return 0;
  scratch_.clear();
  pbf_writer fields(scratch_);
  fields.add_bytes(field::module::kPath, module->path);
  fields.add_bytes(field::module::kBuildId, module->build_id);
  return DefinitionId(modules_, field::chunk::kModule, scratch_);
}

uint64_t ChunkBuilder::StackId(std::span<const StackFrame> frames) {
  VarintColumn module_ids;
  VarintColumn addresses;
  const ModuleInfo* module = nullptr;
  uint64_t module_id = 0;
  for (const StackFrame& frame : frames) {
    if (std::exchange(module, frame.module) != frame.module) module_id = ModuleId(module);
    module_ids.Add(module_id);
    addresses.Add(frame.address);
  }
  scratch_.clear();
  pbf_writer fields(scratch_);
  module_ids.Write(fields, field::stack::kModuleId);
  addresses.Write(fields, field::stack::kAddress);
  return DefinitionId(stacks_, field::chunk::kStack, scratch_);
}

uint64_t ChunkBuilder::PythonFrameId(const PythonStack& stack) {
  uint64_t id = 0;
  std::vector<const PythonStack*> unseen;
  for (const PythonStack* frame = &stack; *frame != nullptr; frame = &(*frame)->caller) {
    const auto seen = pending_->python_frame_ids.find(*frame);
    if (seen != pending_->python_frame_ids.end()) {
      id = seen->second;
      break;
    }
    unseen.push_back(frame);
  }
  for (; !unseen.empty(); unseen.pop_back()) {
    namespace f = field::python_frame;
    const PythonFrameInfo& frame = **unseen.back();
    scratch_.clear();
    pbf_writer fields(scratch_);
    for (const auto& [number, value] : {std::pair{f::kCallerId, id},
                                        {f::kFileId, TextId(frame.file)},
                                        {f::kFunctionId, TextId(frame.function)},
                                        {f::kLine, frame.line},
                                        {f::kModulePathId, TextId(frame.module_path)},
                                        {f::kModuleClassId, TextId(frame.module_class)},
                                        {f::kIsBackwardNode, frame.is_backward_node}}) {
      if (value != 0) fields.add_uint64(number, value);
    }
    id = DefinitionId(python_frames_, field::chunk::kPythonFrame, scratch_);
    pending_->python_frame_ids.emplace(*unseen.back(), id);
  }
  return id;
}

// `fields` is the encoded definition without its id.
uint64_t ChunkBuilder::DefinitionId(DefinitionTable& table, uint32_t chunk_field,
                                    const std::string& fields) {
  const auto [id, must_write] = table.Intern(fields, sequence_);
  if (must_write) {
    std::string definition;
    pbf_writer(definition).add_uint64(kIdField, id);
    pbf_writer(pending_->messages).add_message(chunk_field, definition + fields);
  }
  return id;
}

void ChunkBuilder::WriteChunk(bool last) {
  namespace f = field::chunk;
  const std::unique_ptr<Pending> pending = std::exchange(pending_, std::make_unique<Pending>());
  if (discards_events_) return;
  std::string body;
  pbf_writer chunk(body);
  chunk.add_uint32(f::kMajorVersion, kMajorVersion);
  chunk.add_uint32(f::kMinorVersion, kMinorVersion);
  chunk.add_fixed64(f::kRecordingId, recording_id_);
  chunk.add_fixed64(f::kRunId, run_id_);
  chunk.add_uint64(f::kSequence, sequence_);
  chunk.add_int64(f::kStartNs, pending->bounds.start_ns);
  chunk.add_int64(f::kEndNs, pending->bounds.end_ns);
  {
    const ClockSnapshot now = output_.read_clock();
    pbf_writer clock(chunk, f::kClock);
    clock.add_int64(field::clock::kMonotonicNs, now.monotonic_ns);
    clock.add_int64(field::clock::kUnixNs, now.unix_ns);
  }
  if (last) chunk.add_bool(f::kLast, true);
  description_.AppendTo(body, sequence_);
  body += pending->messages;
  WriteBlocks(chunk, f::kKernels, pending->kernels);
  WriteBlocks(chunk, f::kTransfers, pending->transfers);
  WriteBlocks(chunk, f::kSyncs, pending->syncs);
  WriteBlocks(chunk, f::kCalls, pending->calls);
  WriteBlocks(chunk, f::kRanges, pending->ranges);
  WriteBlocks(chunk, f::kOpenRanges, pending->open_ranges);
  WriteBlocks(chunk, f::kSlices, pending->slices);
  WriteBlocks(chunk, f::kAllocations, pending->allocations);
  WriteBlock(chunk, f::kGraphNodes, pending->graph_nodes);
  WriteBlock(chunk, f::kCallStacks, pending->call_stacks);
  ++sequence_;
  output_.write(FrameChunk(body));
}

}  // namespace klt
