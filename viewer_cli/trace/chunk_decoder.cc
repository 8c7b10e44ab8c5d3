#include "viewer_cli/trace/chunk_decoder.h"

#include <absl/hash/hash.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cmath>

#include "viewer_cli/io/limits.h"
#include "viewer_cli/trace/argument_loader.h"
#include "viewer_cli/trace/column_values.h"
#include "viewer_cli/trace/counted_work.h"

namespace klt::viewer {
namespace {

template <typename Block>
int RowsOf(const Block& block) {
  return block.times().duration_ns_size();
}

template <typename Blocks>
size_t RowsOfAll(const Blocks& blocks) {
  size_t rows = 0;
  for (const auto& block : blocks) rows += RowsOf(block);
  return rows;
}

// Small chunks share one list, which then grows by itself.
template <typename Event>
void MakeRoom(std::vector<Event>& events, size_t rows) {
  if (rows > events.size()) events.reserve(events.size() + rows);
}

// shared_config_bytes is no part of it: CUPTI misreports that for a replayed launch.
auto IdentityOf(const Kernel& kernel) {
  const LaunchShape& shape = kernel.shape;
  return std::tie(kernel.name, kernel.code_variant, shape.grid, shape.block, shape.cluster,
                  shape.registers_per_thread, shape.static_shared_bytes, shape.dynamic_shared_bytes,
                  shape.local_bytes_per_thread);
}

}  // namespace

ChunkDecoder::ChunkDecoder(Outline& outline, Trace& trace)
    : outline_(outline),
      trace_(trace),
      contexts_(outline, trace),
      habits_(trace),
      profiles_(outline, trace),
      samples_(outline, trace) {}

void ChunkDecoder::Begin(uint32_t process, const Filter& filter, ChunkEvents& events) {
  if (std::exchange(process_, process) != process) {
    recent_kernels_.Clear();
    recent_texts_.Clear();
  }
  recording_ = &outline_.recording(process_);
  filter_ = &filter;
  events_ = &events;
}

uint64_t ChunkDecoder::Decode(uint32_t process, const pb::Chunk& chunk, const Filter& filter,
                              ChunkEvents& events) {
  Begin(process, filter, events);
  MakeRoom(events.work, RowsOfAll(chunk.kernels()) + RowsOfAll(chunk.transfers()));
  MakeRoom(events.calls, RowsOfAll(chunk.calls()));
  MakeRoom(events.ranges, RowsOfAll(chunk.ranges()) + RowsOfAll(chunk.open_ranges()));
  for (const auto& block : chunk.kernels()) AddKernels(block);
  for (const auto& block : chunk.transfers()) AddTransfers(block);
  for (const auto& block : chunk.syncs()) AddSyncs(block);
  uint64_t last_earlier_call = 0;
  for (const auto& block : chunk.calls()) {
    uint64_t launch_calls = 0;
    AddCalls(block, [&](std::optional<Interval> time, uint64_t correlation, uint32_t name) {
      launch_calls += habits_.IsLaunch(name) ? 1 : 0;
      if (time && filter.IsAfter(*time))
        last_earlier_call = std::max(last_earlier_call, correlation);
      return time && filter.Keeps(*time);
    });
    trace_.threads[ThreadOf(block.thread())].launch_calls += launch_calls;
  }
  for (const auto& block : chunk.ranges()) AddRanges(block, /*are_open=*/false);
  if (chunk.sequence() == recording_->last_sequence) {
    for (const auto& block : chunk.open_ranges()) AddRanges(block, /*are_open=*/true);
  }
  for (const auto& block : chunk.slices()) AddSlices(block);
  for (const auto& block : chunk.allocations()) AddAllocations(block);
  for (const auto& span : chunk.span()) AddSpan(span);
  for (const auto& counters : chunk.counters()) AddCounters(counters);
  for (const auto& block : chunk.instructions())
    malformed_ += profiles_.Add(process_, block) ? 0 : 1;
  for (const auto& piece : chunk.cubin_piece()) malformed_ += profiles_.Add(piece) ? 0 : 1;
  for (const auto& block : chunk.device_samples()) {
    malformed_ += samples_.Add(process_, block) ? 0 : 1;
  }
  return last_earlier_call;
}

void ChunkDecoder::DecodeEarlierCalls(uint32_t process, const pb::Chunk& chunk,
                                      const Filter& filter, uint64_t first_correlation,
                                      ChunkEvents& events) {
  Begin(process, filter, events);
  const uint64_t malformed = malformed_;  // Decode has counted them.
  for (const auto& block : chunk.calls()) {
    AddCalls(block, [&](std::optional<Interval> time, uint64_t correlation, uint32_t /*name*/) {
      return time && filter.IsAfter(*time) && correlation >= first_correlation;
    });
  }
  malformed_ = malformed;
}

template <typename Visitor, typename... Columns>
void ChunkDecoder::ForEachRow(const pb::Times& times, Visitor visit, const Columns&... columns) {
  const auto visit_if_wanted = [&](int row, std::optional<Interval> time) {
    if (!time || filter_->Keeps(*time)) visit(row, time);
  };
  ForEveryRow(times, visit_if_wanted, columns...);
}

template <typename Visitor, typename... Columns>
void ChunkDecoder::ForEveryRow(const pb::Times& times, Visitor visit, const Columns&... columns) {
  const int rows = times.duration_ns_size();
  const auto fits = [rows](const auto& column) { return column.empty() || column.size() == rows; };
  if (!fits(times.gap_ns()) || !(fits(columns) && ...)) {
    malformed_ += rows;
    return;
  }
  auto untimed = times.untimed_row().begin();
  const auto untimed_end = times.untimed_row().end();
  const int64_t shift_ns = recording_->shift_ns;
  uint64_t end = 0;
  for (int row = 0; row < rows; ++row) {
    const uint64_t start = end + static_cast<uint64_t>(At(times.gap_ns(), row));
    end = start + times.duration_ns(row);
    if (untimed != untimed_end && *untimed == static_cast<uint32_t>(row)) {
      ++untimed;
      visit(row, std::optional<Interval>());
    } else if (end < start || end > kLatestNs) {
      ++malformed_;
    } else {
      visit(row, std::optional(Interval{static_cast<int64_t>(start) + shift_ns,
                                        static_cast<int64_t>(end) + shift_ns}));
    }
  }
}

// This, AddCalls and AddRanges take nearly all rows, so each is made one loop without calls.
[[gnu::flatten]] void ChunkDecoder::AddKernels(const pb::KernelColumns& block) {
  if (!filter_->KeepsDevice(block.stream().device())) return;
  const uint32_t stream = StreamOf(block.stream());
  const std::vector<uint64_t> correlations = RunningSums(block.correlation_delta(), RowsOf(block));
  const std::vector<uint64_t> nodes = RunningSums(block.graph_node_delta(), RowsOf(block));
  const auto& profiled = recording_->profiled_launches;
  const auto add = [&](int row, std::optional<Interval> time) {
    const bool is_profiled = !profiled.empty() && profiled.contains(correlations[row]);
    if (!is_profiled && time && !filter_->Keeps(*time)) return;
    (is_profiled ? profiled_ : events_->work)
        .push_back({time.value_or(Interval{}), correlations[row], stream,
                    KernelOf(At(block.kernel_id(), row), correlations[row], nodes[row]),
                    contexts_.GraphNodeOf(process_, nodes[row]),
                    /*is_kernel=*/true, time ? Timing::kTraced : Timing::kUntimed});
  };
  ForEveryRow(block.times(), add, block.correlation_delta(), block.kernel_id());
}

void ChunkDecoder::AddTransfers(const pb::TransferColumns& block) {
  if (!filter_->KeepsDevice(block.stream().device())) return;
  const uint32_t stream = StreamOf(block.stream());
  const std::vector<uint64_t> correlations = RunningSums(block.correlation_delta(), RowsOf(block));
  const std::vector<uint64_t> nodes = RunningSums(block.graph_node_delta(), RowsOf(block));
  const auto add = [&](int row, std::optional<Interval> time) {
    events_->work.push_back({time.value_or(Interval{}), correlations[row], stream,
                             static_cast<uint32_t>(trace_.transfers.size()),
                             contexts_.GraphNodeOf(process_, nodes[row]), /*is_kernel=*/false,
                             time ? Timing::kTraced : Timing::kUntimed});
    trace_.transfers.push_back(
        {.bytes = At(block.bytes(), row),
         .kind = EnumOf<TransferKind>(At(block.kind(), row), pb::TransferKind_IsValid),
         .source = EnumOf<MemoryKind>(At(block.source(), row), pb::MemoryKind_IsValid),
         .destination = EnumOf<MemoryKind>(At(block.destination(), row), pb::MemoryKind_IsValid),
         .source_device = At(block.source_device(), row),
         .destination_device = At(block.destination_device(), row),
         .copy_count = CopyCountOf(At(block.copy_count(), row))});
  };
  ForEachRow(block.times(), add, block.correlation_delta(), block.kind(), block.bytes(),
             block.source(), block.destination(), block.source_device(), block.destination_device(),
             block.copy_count());
}

void ChunkDecoder::AddSyncs(const pb::SyncColumns& block) {
  const std::vector<uint64_t> correlations = RunningSums(block.correlation_delta(), RowsOf(block));
  const auto add = [&](int row, std::optional<Interval> time) {
    if (!time) return;
    events_->syncs.push_back({*time, correlations[row], process_, At(block.stream(), row),
                              EnumOf<SyncKind>(At(block.kind(), row), pb::SyncKind_IsValid)});
  };
  ForEachRow(block.times(), add, block.correlation_delta(), block.kind(), block.stream());
}

template <typename Predicate>
[[gnu::flatten]] void ChunkDecoder::AddCalls(const pb::CallColumns& block, Predicate is_wanted) {
  const uint32_t thread = ThreadOf(block.thread());
  const std::vector<uint64_t> correlations = RunningSums(block.correlation_delta(), RowsOf(block));
  const auto add = [&](int row, std::optional<Interval> time) {
    const uint32_t name = TextOf(At(block.name_id(), row));
    if (!is_wanted(time, correlations[row], name) || !time) return;
    events_->calls.push_back({*time, correlations[row], thread, name, At(block.result(), row),
                              contexts_.StackOfCall(process_, correlations[row]),
                              contexts_.PythonStackOf(process_, At(block.python_frame_id(), row))});
  };
  ForEveryRow(block.times(), add, block.correlation_delta(), block.name_id(), block.result(),
              block.python_frame_id());
}

[[gnu::flatten]] void ChunkDecoder::AddRanges(const pb::RangeColumns& block, bool are_open) {
  const uint32_t thread = ThreadOf(block.thread());
  const int64_t recording_start_ns = trace_.processes[process_].info.start_ns;
  ArgumentLoader arguments(block.arguments(), RowsOf(block), *recording_, outline_, trace_);
  if (arguments.is_malformed()) ++malformed_;
  const auto add = [&](int row, std::optional<Interval> time) {
    if (!time) return;
    const bool began_earlier = time->start_ns < recording_start_ns;
    if (began_earlier) time->start_ns = std::min(recording_start_ns, time->end_ns);
    const uint32_t name = TextOf(At(block.name_id(), row));
    const uint32_t domain = TextOf(At(block.domain_id(), row));
    const auto style = EnumOf<RangeStyle>(At(block.style(), row), pb::RangeStyle_IsValid);
    if (style != RangeStyle::kMark) habits_.AddRange(thread, *time, domain, name);
    if (!filter_->Keeps(*time)) return;
    events_->ranges.push_back({*time, thread, name, domain, style, are_open || began_earlier,
                               arguments.Load(row, domain)});
  };
  ForEveryRow(block.times(), add, block.name_id(), block.domain_id(), block.style());
}

void ChunkDecoder::AddSlices(const pb::SliceColumns& block) {
  const bool is_on_gpu = block.track().owner() != pb::OWNER_THREAD;
  if (!pb::TrackOwner_IsValid(block.track().owner()) ||
      (is_on_gpu && !filter_->KeepsDevice(block.track().stream().device()))) {
    return;
  }
  const uint32_t track = TrackOf(block.track());
  const std::vector<uint64_t> correlations = RunningSums(block.correlation_delta(), RowsOf(block));
  ArgumentLoader arguments(block.arguments(), RowsOf(block), *recording_, outline_, trace_);
  if (arguments.is_malformed()) ++malformed_;
  const auto add = [&](int row, std::optional<Interval> time) {
    if (!time) return;
    events_->slices.push_back(
        {*time, correlations[row], track, TextOf(At(block.name_id(), row)), arguments.Load(row),
         contexts_.StackOf(process_, At(block.stack_id(), row)),
         contexts_.PythonStackOf(process_, At(block.python_frame_id(), row))});
  };
  ForEachRow(block.times(), add, block.correlation_delta(), block.name_id(), block.stack_id(),
             block.python_frame_id());
}

// Never filtered by time: what is in use at a moment depends on all that came before.
void ChunkDecoder::AddAllocations(const pb::AllocationColumns& block) {
  if (!filter_->KeepsDevice(block.device())) return;
  const std::vector<uint64_t> correlations = RunningSums(block.correlation_delta(), RowsOf(block));
  const std::vector<uint64_t> addresses = RunningSums(block.address_delta(), RowsOf(block));
  const auto add = [&](int row, std::optional<Interval> time) {
    if (!time) return;
    trace_.allocations.push_back(
        {{.time_ns = time->start_ns,
          .correlation = correlations[row],
          .address = addresses[row],
          .bytes = At(block.bytes(), row),
          .device = block.device(),
          .kind = EnumOf<MemoryKind>(At(block.kind(), row), pb::MemoryKind_IsValid),
          .is_release = At(block.is_release(), row)},
         process_});
  };
  ForEveryRow(block.times(), add, block.correlation_delta(), block.address_delta(), block.bytes(),
              block.kind(), block.is_release());
}

// Never filtered by time: the profiler's share of every event that is kept must be known.
void ChunkDecoder::AddSpan(const pb::Span& span) {
  if (!IsTimed({span.start_ns(), span.end_ns()}) ||
      static_cast<uint64_t>(span.end_ns()) > kLatestNs) {
    ++malformed_;
    return;
  }
  trace_.spans.push_back(
      {{span.start_ns() + recording_->shift_ns, span.end_ns() + recording_->shift_ns},
       span.correlation(),
       ThreadOf(span.thread()),
       EnumOf<SpanKind>(span.kind(), pb::SpanKind_IsValid)});
}

void ChunkDecoder::AddCounters(const pb::Counters& counters) {
  const auto list = recording_->metric_lists.find(counters.metric_list_id());
  if (list == recording_->metric_lists.end() ||
      trace_.metric_lists[list->second].size() != static_cast<size_t>(counters.value_size()) ||
      counters.method() == pb::METHOD_SAMPLED) {
    ++malformed_;
    return;
  }
  // Known by name alone until JoinCounters finds the launch.
  const uint32_t kernel = InternKernel({.name = TextOf(counters.name_id())});
  trace_.counters.push_back(
      {.process = process_,
       .device = counters.device(),
       .kernel = kernel,
       .correlation = counters.correlation(),
       .launch = counters.launch(),
       .passes = counters.passes(),
       .method = EnumOf<CounterMethod>(counters.method(), pb::CounterMethod_IsValid),
       .cache = EnumOf<CacheState>(counters.cache(), pb::CacheState_IsValid),
       .metric_list = list->second,
       .values = {counters.value().begin(), counters.value().end()},
       .ran_apart = counters.ran_apart(),
       .clocks = {{counters.sm_clock_mhz().begin(), counters.sm_clock_mhz().end()},
                  {counters.memory_clock_mhz().begin(), counters.memory_clock_mhz().end()}},
       .missing_passes = counters.missing_passes(),
       .work_spread = counters.has_work_spread() && std::isfinite(counters.work_spread())
                          ? std::optional(counters.work_spread())
                          : std::nullopt,
       .group_end_correlation = counters.group_end_correlation(),
       .graph_node = contexts_.GraphNodeOf(process_, counters.graph_node())});
  if (!counters.has_samples()) return;
  std::optional<Samples> samples = profiles_.SamplesOf(process_, counters.samples());
  if (!samples) ++malformed_;
  trace_.counters.back().samples = std::move(samples).value_or(Samples{});
}

std::vector<GpuWork> ChunkDecoder::Finish() {
  JoinCounters(profiled_, trace_);
  profiles_.Finish();
  malformed_ += samples_.Finish();
  if (malformed_ > 0) {
    trace_.file_problems.push_back(absl::StrCat(malformed_, " malformed events were skipped"));
  }
  return std::move(profiled_);
}

[[gnu::noinline]] uint32_t ChunkDecoder::ThreadOf(uint32_t id) {
  const auto [entry, is_new] = threads_.try_emplace({process_, id}, trace_.threads.size());
  if (is_new) {
    const Thread& named = recording_->named_threads[id];
    trace_.threads.push_back({process_, id, named.name, named.priority});
  }
  return entry->second;
}

[[gnu::noinline]] uint32_t ChunkDecoder::StreamOf(const pb::Stream& stream) {
  const StreamKey key = StreamKeyOf(stream);
  const auto [entry, is_new] =
      streams_.try_emplace({process_, key.device, key.context, key.id}, trace_.streams.size());
  if (is_new) trace_.streams.push_back({process_, key, recording_->stream_names[key]});
  return entry->second;
}

uint32_t ChunkDecoder::TrackOf(const pb::Track& stored) {
  Track track{.process = process_,
              .kind = TextOf(stored.kind_id()),
              .use = EnumOf<TrackUse>(stored.use(), pb::TrackUse_IsValid),
              .owner = static_cast<TrackOwner>(stored.owner())};
  uint32_t owner = stored.stream().device();
  if (track.owner != TrackOwner::kThread) track.device = owner;
  if (track.owner == TrackOwner::kThread) owner = track.thread = ThreadOf(stored.thread());
  if (track.owner == TrackOwner::kStream) owner = track.stream = StreamOf(stored.stream());
  const auto [entry, is_new] = tracks_.try_emplace(
      {process_, track.kind, track.use, track.owner, owner}, trace_.tracks.size());
  if (is_new) trace_.tracks.push_back(track);
  return entry->second;
}

uint32_t ChunkDecoder::KernelOf(uint64_t id, uint64_t correlation, uint64_t graph_node) {
  const auto& variants = recording_->code_variants;
  if (!variants.empty()) {
    if (const auto code = variants.find({correlation, graph_node}); code != variants.end())
      return InternKernel(id, code->second);
  }
  return recent_kernels_.Get(id, [&] { return InternKernel(id, /*variant=*/0); });
}

[[gnu::noinline]] uint32_t ChunkDecoder::InternKernel(uint64_t id, uint32_t variant) {
  const auto found = recording_->kernels.find(id);
  if (found == recording_->kernels.end()) return InternKernel({.name = outline_.LostText()});
  Recording::KernelDefinition& defined = found->second;
  if (variant == 0 && defined.index) return *defined.index;
  const uint32_t index =
      InternKernel({TextOf(defined.name_id), variant, defined.shape, defined.whole_graph});
  if (variant == 0) defined.index = index;
  return index;
}

[[gnu::noinline]] uint32_t ChunkDecoder::InternKernel(const Kernel& kernel) {
  size_t hash = absl::HashOf(IdentityOf(kernel));
  auto [entry, is_new] = kernels_.try_emplace(hash, trace_.kernels.size());
  while (!is_new && IdentityOf(trace_.kernels[entry->second]) != IdentityOf(kernel)) {
    std::tie(entry, is_new) = kernels_.try_emplace(++hash, trace_.kernels.size());
  }
  if (is_new) trace_.kernels.push_back(kernel);
  // The counters of a graph launch may have come first, and know only its name.
  if (kernel.whole_graph != 0) trace_.kernels[entry->second].whole_graph = kernel.whole_graph;
  uint32_t& config_bytes = trace_.kernels[entry->second].shape.shared_config_bytes;
  config_bytes = std::max(config_bytes, kernel.shape.shared_config_bytes);
  return entry->second;
}

}  // namespace klt::viewer
