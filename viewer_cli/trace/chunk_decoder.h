// A chunk's columns to events. What they name is added to the trace as it is first used.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <tuple>
#include <vector>

#include "proto/trace.pb.h"
#include "viewer_cli/trace/context_loader.h"
#include "viewer_cli/trace/filter.h"
#include "viewer_cli/trace/id_cache.h"
#include "viewer_cli/trace/outline.h"
#include "viewer_cli/trace/profile_loader.h"
#include "viewer_cli/trace/sample_loader.h"
#include "viewer_cli/trace/thread_habits.h"

namespace klt::viewer {

// Of one chunk, as they are stored.
struct ChunkEvents {
  std::vector<GpuWork> work{};
  std::vector<Call> calls{};
  std::vector<Sync> syncs{};
  std::vector<Range> ranges{};
  std::vector<Slice> slices{};
};

class ChunkDecoder {
 public:
  ChunkDecoder(Outline& outline, Trace& trace);

  // Leaves out the times and the GPUs that `filter` does not keep. The kinds of events that are few
  // go straight into the trace. Returns the highest correlation of the calls that it left out for
  // ending before the filter's time span, or 0.
  uint64_t Decode(uint32_t process, const pb::Chunk& chunk, const Filter& filter,
                  ChunkEvents& events);
  // Adds those calls after all, from this correlation on.
  void DecodeEarlierCalls(uint32_t process, const pb::Chunk& chunk, const Filter& filter,
                          uint64_t first_correlation, ChunkEvents& events);
  // Returns the launches that have counters, which Decode holds back, since those may change their
  // times.
  std::vector<GpuWork> Finish();

 private:
  void Begin(uint32_t process, const Filter& filter, ChunkEvents& events);
  void AddKernels(const pb::KernelColumns& block);
  void AddTransfers(const pb::TransferColumns& block);
  void AddSyncs(const pb::SyncColumns& block);
  // Takes those that is_wanted(time, correlation, name).
  template <typename Predicate>
  void AddCalls(const pb::CallColumns& block, Predicate is_wanted);
  void AddRanges(const pb::RangeColumns& block, bool are_open);
  void AddSlices(const pb::SliceColumns& block);
  void AddAllocations(const pb::AllocationColumns& block);
  void AddSpan(const pb::Span& span);
  void AddCounters(const pb::Counters& counters);

  // Calls visit(row, time) for each row that passes the time filter. `time` is nothing if untimed.
  template <typename Visitor, typename... Columns>
  void ForEachRow(const pb::Times& times, Visitor visit, const Columns&... columns);
  // The same, whatever the time filter.
  template <typename Visitor, typename... Columns>
  void ForEveryRow(const pb::Times& times, Visitor visit, const Columns&... columns);

  uint32_t TextOf(uint64_t id) {
    return recent_texts_.Get(id, [&] { return outline_.TextOf(*recording_, id); });
  }
  uint32_t ThreadOf(uint32_t id);
  uint32_t StreamOf(const pb::Stream& stream);
  uint32_t TrackOf(const pb::Track& stored);
  uint32_t KernelOf(uint64_t id, uint64_t correlation, uint64_t graph_node);
  uint32_t InternKernel(uint64_t id, uint32_t variant);
  uint32_t InternKernel(const Kernel& kernel);

  Outline& outline_;
  Trace& trace_;
  ContextLoader contexts_;
  ThreadHabits habits_;
  ProfileLoader profiles_;
  SampleLoader samples_;

  // Of the chunk in hand.
  uint32_t process_ = 0;
  Recording* recording_ = nullptr;
  const Filter* filter_ = nullptr;
  ChunkEvents* events_ = nullptr;
  IdCache recent_kernels_;
  IdCache recent_texts_;

  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> threads_;
  absl::flat_hash_map<std::array<uint32_t, 4>, uint32_t> streams_;
  absl::flat_hash_map<std::tuple<uint32_t, uint32_t, TrackUse, TrackOwner, uint32_t>, uint32_t>
      tracks_;
  // By a hash of the kernel, or the next free number: a trace can have very many shapes.
  absl::flat_hash_map<size_t, uint32_t> kernels_;
  std::vector<GpuWork> profiled_;
  uint64_t malformed_ = 0;
};

}  // namespace klt::viewer
