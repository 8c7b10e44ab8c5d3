#include "viewer_cli/trace/event_loader.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cmath>

#include "common/options/metric_sets.h"
#include "viewer_cli/io/limits.h"
#include "viewer_cli/trace/argument_loader.h"
#include "viewer_cli/trace/column_values.h"
#include "viewer_cli/trace/counter_passes.h"
#include "viewer_cli/trace/sort_events.h"
#include "viewer_cli/trace/windows.h"

namespace klt::viewer {
namespace {

template <typename Block>
int RowsOf(const Block& block) {
  return block.times().duration_ns_size();
}

// A range, and a capture window, choose GPU work by the call that submitted it.
bool NeedsCalls(const Filter& filter, const Trace& trace) {
  return filter.needs_calls || !filter.range.empty() ||
         std::any_of(trace.processes.begin(), trace.processes.end(),
                     [](const Process& process) { return process.info.has_windows; });
}

}  // namespace

EventLoader::EventLoader(Outline& outline, const Filter& filter, Trace& trace)
    : outline_(outline),
      filter_(filter),
      kernel_filter_(filter.kernel),
      needs_calls_(NeedsCalls(filter, trace)),
      trace_(trace),
      contexts_(outline, trace),
      profiles_(outline, trace),
      samples_(outline, trace) {
  // Untouched pages cost nothing, whereas a vector that doubles holds both copies for a moment.
  uint64_t work = 0;
  uint64_t calls = 0;
  for (const Process& process : trace.processes) {
    work += process.counts.kernels + process.counts.transfers;
    calls += process.counts.calls;
  }
  if (filter.window) return;
  trace.work.reserve(work);
  if (needs_calls_) trace.calls.reserve(calls);
}

void EventLoader::Add(const pb::Chunk& chunk) {
  const std::optional<uint32_t> process = outline_.ProcessOf(chunk.recording_id());
  if (!process || (filter_.pid && *filter_.pid != trace_.processes[*process].info.pid)) return;
  if (process_ != *process) {
    recent_kernels_.Clear();
    recent_texts_.Clear();
  }
  process_ = *process;
  recording_ = &outline_.recording(process_);
  // Skips a second copy, and a chunk that was appended since the first pass.
  if (recording_->sequences.erase(chunk.sequence()) == 0) return;
  for (const auto& block : chunk.kernels()) AddKernels(block);
  for (const auto& block : chunk.transfers()) AddTransfers(block);
  for (const auto& block : chunk.syncs()) AddSyncs(block);
  for (const auto& block : chunk.calls()) AddCalls(block);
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
}

bool EventLoader::TouchesWindow(Interval time) const {
  return !filter_.window ||
         (time.end_ns >= filter_.window->start_ns && time.start_ns <= filter_.window->end_ns);
}

template <typename Visitor, typename... Columns>
void EventLoader::ForEachRow(const pb::Times& times, Visitor visit, const Columns&... columns) {
  const auto visit_if_wanted = [&](int row, std::optional<Interval> time) {
    if (!time || TouchesWindow(*time)) visit(row, time);
  };
  ForEveryRow(times, visit_if_wanted, columns...);
}

template <typename Visitor, typename... Columns>
void EventLoader::ForEveryRow(const pb::Times& times, Visitor visit, const Columns&... columns) {
  const int rows = times.duration_ns_size();
  const auto fits = [rows](const auto& column) { return column.empty() || column.size() == rows; };
  if (!fits(times.gap_ns()) || !(fits(columns) && ...)) {
    malformed_ += rows;
    return;
  }
  auto untimed = times.untimed_row().begin();
  uint64_t end = 0;
  for (int row = 0; row < rows; ++row) {
    const uint64_t start = end + static_cast<uint64_t>(At(times.gap_ns(), row));
    end = start + times.duration_ns(row);
    if (untimed != times.untimed_row().end() && *untimed == static_cast<uint32_t>(row)) {
      ++untimed;
      visit(row, std::optional<Interval>());
    } else if (end < start || end > kLatestNs) {
      ++malformed_;
    } else {
      visit(row, std::optional(Interval{static_cast<int64_t>(start) + recording_->shift_ns,
                                        static_cast<int64_t>(end) + recording_->shift_ns}));
    }
  }
}

void EventLoader::AddKernels(const pb::KernelColumns& block) {
  if (!WantsDevice(block.stream().device())) return;
  const uint32_t stream = StreamOf(block.stream());
  const std::vector<uint64_t> correlations = RunningSums(block.correlation_delta(), RowsOf(block));
  const std::vector<uint64_t> nodes = RunningSums(block.graph_node_delta(), RowsOf(block));
  const auto add = [&](int row, std::optional<Interval> time) {
    const uint32_t kernel = KernelOf(At(block.kernel_id(), row), correlations[row]);
    if (!wanted_kernels_[kernel]) return;
    trace_.work.push_back({time.value_or(Interval{}), correlations[row], stream, kernel,
                           contexts_.GraphNodeOf(process_, nodes[row]),
                           /*is_kernel=*/true, time ? Timing::kTraced : Timing::kUntimed});
  };
  ForEachRow(block.times(), add, block.correlation_delta(), block.kernel_id());
}

void EventLoader::AddTransfers(const pb::TransferColumns& block) {
  if (!WantsDevice(block.stream().device()) || !filter_.kernel.empty()) return;
  const uint32_t stream = StreamOf(block.stream());
  const std::vector<uint64_t> correlations = RunningSums(block.correlation_delta(), RowsOf(block));
  const std::vector<uint64_t> nodes = RunningSums(block.graph_node_delta(), RowsOf(block));
  const auto add = [&](int row, std::optional<Interval> time) {
    trace_.work.push_back({time.value_or(Interval{}), correlations[row], stream,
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

void EventLoader::AddSyncs(const pb::SyncColumns& block) {
  const std::vector<uint64_t> correlations = RunningSums(block.correlation_delta(), RowsOf(block));
  const auto add = [&](int row, std::optional<Interval> time) {
    if (!time) return;
    trace_.syncs.push_back({*time, correlations[row], process_, At(block.stream(), row),
                            EnumOf<SyncKind>(At(block.kind(), row), pb::SyncKind_IsValid)});
  };
  ForEachRow(block.times(), add, block.correlation_delta(), block.kind(), block.stream());
}

void EventLoader::AddCalls(const pb::CallColumns& block) {
  if (!needs_calls_) return;
  const uint32_t thread = ThreadOf(block.thread());
  const std::vector<uint64_t> correlations = RunningSums(block.correlation_delta(), RowsOf(block));
  const auto add = [&](int row, std::optional<Interval> time) {
    if (!time) return;
    trace_.calls.push_back({*time, correlations[row], thread, TextOf(At(block.name_id(), row)),
                            At(block.result(), row),
                            contexts_.StackOf(process_, correlations[row])});
  };
  ForEachRow(block.times(), add, block.correlation_delta(), block.name_id(), block.result());
}

void EventLoader::AddRanges(const pb::RangeColumns& block, bool are_open) {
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
    trace_.ranges.push_back({*time, thread, name, domain,
                             EnumOf<RangeStyle>(At(block.style(), row), pb::RangeStyle_IsValid),
                             are_open || began_earlier, arguments.Load(row, domain)});
  };
  ForEachRow(block.times(), add, block.name_id(), block.domain_id(), block.style());
}

void EventLoader::AddSlices(const pb::SliceColumns& block) {
  const bool is_on_gpu = block.track().owner() != pb::OWNER_THREAD;
  if (!pb::TrackOwner_IsValid(block.track().owner()) || !filter_.kernel.empty() ||
      (is_on_gpu && !WantsDevice(block.track().stream().device()))) {
    return;
  }
  const uint32_t track = TrackOf(block.track());
  const std::vector<uint64_t> correlations = RunningSums(block.correlation_delta(), RowsOf(block));
  ArgumentLoader arguments(block.arguments(), RowsOf(block), *recording_, outline_, trace_);
  if (arguments.is_malformed()) ++malformed_;
  const auto add = [&](int row, std::optional<Interval> time) {
    if (!time) return;
    trace_.slices.push_back(
        {*time, correlations[row], track, TextOf(At(block.name_id(), row)), arguments.Load(row)});
  };
  ForEachRow(block.times(), add, block.correlation_delta(), block.name_id());
}

// Never filtered by time: what is in use at a moment depends on all that came before.
void EventLoader::AddAllocations(const pb::AllocationColumns& block) {
  if (!WantsDevice(block.device())) return;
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
void EventLoader::AddSpan(const pb::Span& span) {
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

void EventLoader::AddCounters(const pb::Counters& counters) {
  const auto list = recording_->metric_lists.find(counters.metric_list_id());
  if (list == recording_->metric_lists.end() ||
      trace_.metric_lists[list->second].size() != static_cast<size_t>(counters.value_size()) ||
      counters.method() == pb::METHOD_SAMPLED) {
    ++malformed_;
    return;
  }
  // Known by name alone until JoinReplays finds the launch.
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
       .group_end_correlation = counters.group_end_correlation()});
  if (!counters.has_samples()) return;
  std::optional<Samples> samples = profiles_.SamplesOf(process_, counters.samples());
  if (!samples) ++malformed_;
  trace_.counters.back().samples = std::move(samples).value_or(Samples{});
}

void EventLoader::JoinReplays() {
  struct Replay {
    Counters* counters = nullptr;
    std::optional<Interval> kernel_time{};
  };
  absl::flat_hash_map<CallKey, Replay> replays;
  for (Counters& launch : trace_.counters) {
    if (!launch.is_group()) replays[{launch.process, launch.correlation}] = {&launch};
  }
  for (Span& span : trace_.spans) {
    const auto found = replays.find(trace_.KeyOf(span));
    if (span.kind != SpanKind::kKernelReplay || found == replays.end() ||
        found->second.counters->ran_apart)
      continue;
    const double duration = trace_.ValueOf(*found->second.counters, kDurationMetric).value_or(-1);
    if (duration < 0 || duration > static_cast<double>(span.time.duration_ns())) continue;
    span.kernel_ns = std::llround(duration);
    found->second.kernel_time = {span.time.end_ns - span.kernel_ns, span.time.end_ns};
  }
  for (GpuWork& item : trace_.work) {
    const auto found =
        item.is_kernel && !replays.empty() ? replays.find(trace_.KeyOf(item)) : replays.end();
    if (found == replays.end()) continue;
    found->second.counters->kernel = item.detail;
    if (found->second.counters->ran_apart) {
      if (item.timing == Timing::kTraced) found->second.kernel_time = item.time;
      continue;
    }
    // An imported replay has no span, and its launch has the time already.
    if (!found->second.kernel_time && item.timing == Timing::kTraced &&
        trace_.ValueOf(*found->second.counters, kDurationMetric) == item.time.duration_ns()) {
      found->second.kernel_time = item.time;
    }
    item.time = found->second.kernel_time.value_or(Interval{});
    item.timing = found->second.kernel_time ? Timing::kReplayed : Timing::kUntimed;
  }
  // Only now, since the profiler's time must not depend on what the filter keeps.
  std::erase_if(trace_.counters, [&](const Counters& launch) {
    const std::optional<Interval> time = replays[{launch.process, launch.correlation}].kernel_time;
    return !WantsDevice(launch.device) || !wanted_kernels_[launch.kernel] ||
           (filter_.window && !(time && TouchesWindow(*time)));
  });
  if (!filter_.window) return;
  std::erase_if(trace_.work, [&](const GpuWork& item) {
    return item.timing == Timing::kUntimed || !TouchesWindow(item.time);
  });
}

void EventLoader::Finish() {
  JoinReplays();
  profiles_.Finish();
  TrimToWindows(trace_);
  SortByStart(trace_.work);
  SortByStart(trace_.calls);
  SortByStart(trace_.syncs);
  // Ranges are stored as they end, so of two with equal times the outer one comes later.
  std::reverse(trace_.ranges.begin(), trace_.ranges.end());
  SortByStart(trace_.ranges);
  SortByStart(trace_.slices);
  SortByStart(trace_.spans);
  LeaveOutCounterPasses(trace_);
  LeaveOutSlicesOfCounting(trace_);
  malformed_ += samples_.Finish();
  std::stable_sort(trace_.allocations.begin(), trace_.allocations.end(),
                   [](const auto& a, const auto& b) { return a.time_ns < b.time_ns; });
  std::stable_sort(trace_.counters.begin(), trace_.counters.end(),
                   [](const auto& a, const auto& b) {
                     return std::pair(a.process, a.launch) < std::pair(b.process, b.launch);
                   });
  if (malformed_ > 0) {
    trace_.file_problems.push_back(absl::StrCat(malformed_, " malformed events were skipped"));
  }
}

uint32_t EventLoader::ThreadOf(uint32_t id) {
  const auto [entry, is_new] = threads_.try_emplace({process_, id}, trace_.threads.size());
  if (is_new) {
    const Thread& named = recording_->named_threads[id];
    trace_.threads.push_back({process_, id, named.name, named.priority});
  }
  return entry->second;
}

uint32_t EventLoader::StreamOf(const pb::Stream& stream) {
  const StreamKey key = StreamKeyOf(stream);
  const auto [entry, is_new] =
      streams_.try_emplace({process_, key.device, key.context, key.id}, trace_.streams.size());
  if (is_new) trace_.streams.push_back({process_, key, recording_->stream_names[key]});
  return entry->second;
}

uint32_t EventLoader::TrackOf(const pb::Track& stored) {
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

uint32_t EventLoader::KernelOf(uint64_t id, uint64_t correlation) {
  const auto& variants = recording_->code_variants;
  const auto code = variants.empty() ? variants.end() : variants.find(correlation);
  if (code != variants.end()) return InternKernel(id, code->second);
  return recent_kernels_.Get(id, [&] { return InternKernel(id, /*variant=*/0); });
}

uint32_t EventLoader::InternKernel(uint64_t id, uint32_t variant) {
  const auto found = recording_->kernels.find(id);
  if (found == recording_->kernels.end()) return InternKernel({.name = outline_.LostText()});
  return InternKernel(
      {TextOf(found->second.name_id), variant, found->second.shape, found->second.whole_graph});
}

// shared_config_bytes is no part of the identity: CUPTI misreports it for a replayed launch.
uint32_t EventLoader::InternKernel(const Kernel& kernel) {
  const LaunchShape& shape = kernel.shape;
  const KernelKey key{kernel.name,
                      kernel.code_variant,
                      shape.grid,
                      shape.block,
                      shape.cluster,
                      {shape.registers_per_thread, shape.static_shared_bytes,
                       shape.dynamic_shared_bytes, shape.local_bytes_per_thread}};
  const auto [entry, is_new] = kernels_.try_emplace(key, trace_.kernels.size());
  if (is_new) {
    trace_.kernels.push_back(kernel);
    wanted_kernels_.push_back(kernel_filter_.Matches(trace_.texts[kernel.name]));
  }
  // The counters of a graph launch may have come first, and know only its name.
  if (kernel.whole_graph != 0) trace_.kernels[entry->second].whole_graph = kernel.whole_graph;
  uint32_t& config_bytes = trace_.kernels[entry->second].shape.shared_config_bytes;
  config_bytes = std::max(config_bytes, shape.shared_config_bytes);
  return entry->second;
}

}  // namespace klt::viewer
