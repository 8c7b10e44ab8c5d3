#include "cupti_agent/cupti/record_decoder.h"

#include <climits>
#include <cstddef>
#include <type_traits>

#include "cupti_agent/writer/host.h"
#include "cupti_agent/writer/trace_writer.h"

namespace klt::agent {
namespace {

// The last field that is read of each older struct must lie where it does in the newest one.
static_assert(offsetof(CUpti_ActivityKernel9, clusterZ) ==
              offsetof(CUpti_ActivityKernel10, clusterZ));
static_assert(offsetof(CUpti_ActivityMemcpy5, graphNodeId) ==
              offsetof(CUpti_ActivityMemcpy6, graphNodeId));
static_assert(offsetof(CUpti_ActivityMemory3, deviceId) ==
              offsetof(CUpti_ActivityMemory4, deviceId));

// CUPTI 12.8. The records of earlier ones end before copyCount.
constexpr uint32_t kFirstVersionWithBatches = 26;

// The trace format took over CUPTI's numbers for these.
static_assert(static_cast<int>(TransferKind::kPeerToPeer) == CUPTI_ACTIVITY_MEMCPY_KIND_PTOP);
static_assert(static_cast<int>(MemoryKind::kManagedStatic) ==
              CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC);

template <typename Enum>
Enum KnownUpTo(Enum last, uint32_t value) {
  return value <= static_cast<uint32_t>(last) ? static_cast<Enum>(value) : Enum::kUnknown;
}

MemoryKind MemoryKindOf(uint32_t value) { return KnownUpTo(MemoryKind::kManagedStatic, value); }

template <typename Record>
const Record& As(const CUpti_Activity& record) {
  return reinterpret_cast<const Record&>(record);
}

template <typename Record>
Transfer CopyOf(const Record& record) {
  return {.bytes = record.bytes,
          .kind = KnownUpTo(TransferKind::kPeerToPeer, record.copyKind),
          .source = MemoryKindOf(record.srcKind),
          .destination = MemoryKindOf(record.dstKind)};
}

Dim3 Dimensions(int64_t x, int64_t y, int64_t z) {
  return {static_cast<uint32_t>(x), static_cast<uint32_t>(y), static_cast<uint32_t>(z)};
}

}  // namespace

bool VisitRecords(const CuptiLibrary& cupti, std::span<uint8_t> buffer,
                  const std::function<void(const CUpti_Activity&)>& visit) {
  if (buffer.empty()) return true;
  CUpti_Activity* record = nullptr;
  while (true) {
    const CUptiResult result =
        cupti.ActivityGetNextRecord.Try(buffer.data(), buffer.size(), &record);
    if (result != CUPTI_SUCCESS) return result == CUPTI_ERROR_MAX_LIMIT_REACHED;
    visit(*record);
  }
}

uint64_t CountRecords(const CuptiLibrary& cupti, std::span<uint8_t> buffer) {
  uint64_t count = 0;
  VisitRecords(cupti, buffer, [&](const CUpti_Activity&) { ++count; });
  return count;
}

bool RecordDecoder::Decode(std::span<uint8_t> buffer, const Filter& is_wanted,
                           const CorrelationSpans* inside, const OwnWork& own, uint64_t* unfinished,
                           ChunkBuilder& builder) {
  inside_ = inside;
  unfinished_ = unfinished;
  own_ = &own;
  return VisitRecords(cuda_.cupti, buffer, [&](const CUpti_Activity& record) {
    if (is_wanted(record)) Decode(record, builder);
  });
}

template <typename Event>
void RecordDecoder::AddIfInside(const Event& event, ChunkBuilder& builder) {
  if constexpr (std::is_same_v<Event, KernelEvent>) launches_.AddKernel();
  if (!IsInside(event.work.correlation) || own_->HasWork(event.work)) return;
  builder.Add(event);
  if constexpr (std::is_same_v<Event, KernelEvent>) green_contexts_.Mark(event.work, builder);
  if (unfinished_ != nullptr && !IsTimed(event.work.time)) ++*unfinished_;
}

void RecordDecoder::AddKernel(const KernelEvent& kernel, ChunkBuilder& builder) {
  if (const auto found = remembered_.find({kernel.work.correlation, kernel.work.graph_node});
      found != remembered_.end()) {
    found->second = {std::string(kernel.name), kernel.shape};
  }
  AddIfInside(kernel, builder);
}

void RecordDecoder::AddLike(LaunchId earlier, const StreamWork& work, ChunkBuilder& builder) {
  const auto found = remembered_.find(earlier);
  if (found == remembered_.end() || found->second.first.empty()) {
    builder.description().CountLoss(loss::kCuptiDropped, 1);
  } else {
    builder.Add(KernelEvent{work, found->second.first, found->second.second});
  }
}

void RecordDecoder::AddSlice(const SliceRecord& slice, ChunkBuilder& builder) {
  const uint64_t correlation = cuda_.correlations.Widen(slice.correlation);
  if (!IsInside(correlation)) return;
  devices_.insert(slice.track.stream.device);
  builder.Add(SliceEvent{slice.track, slice.time, correlation, slice.name, slice.arguments});
}

void RecordDecoder::AddUnlessOwn(CallEvent call, ChunkBuilder& builder) {
  if (!own_->HasCall(call)) AddProgramCall(std::move(call), builder);
}

void RecordDecoder::AddProgramCall(CallEvent call, ChunkBuilder& builder) {
  launches_.AddCall(call);
  thread_local const uint32_t writer_thread = CurrentThreadId();
  if (call.thread == writer_thread) return;
  if (complete_call_) complete_call_(call);
  NameThreadOnce(builder, call.thread);
  builder.Add(call);
}

template <typename Record>
StreamWork RecordDecoder::WorkOf(const Record& record) {
  devices_.insert(uint32_t{record.deviceId});
  StreamWork work{.stream = {record.deviceId, record.contextId, record.streamId},
                  .time = TimeOf(record),
                  .correlation = cuda_.correlations.Widen(record.correlationId),
                  .graph_node = record.graphNodeId};
  graph_aliases_.Apply(work);
  return work;
}

KernelEvent RecordDecoder::KernelOf(const CUpti_ActivityKernel9& record) {
  return {.work = WorkOf(record),
          .name = record.name != nullptr ? record.name : "",
          .shape = {.grid = Dimensions(record.gridX, record.gridY, record.gridZ),
                    .block = Dimensions(record.blockX, record.blockY, record.blockZ),
                    .cluster = Dimensions(record.clusterX, record.clusterY, record.clusterZ),
                    .registers_per_thread = record.registersPerThread,
                    .static_shared_bytes = static_cast<uint32_t>(record.staticSharedMemory),
                    .dynamic_shared_bytes = static_cast<uint32_t>(record.dynamicSharedMemory),
                    .local_bytes_per_thread = record.localMemoryPerThread,
                    .shared_config_bytes = record.sharedMemoryExecuted}};
}

void RecordDecoder::AddWholeGraph(const CUpti_ActivityGraphTrace2& record, ChunkBuilder& builder) {
  // A graph that starts with a host function has no device there.
  const bool starts_on_host = record.deviceId == INT_MAX;
  StreamKey stream{starts_on_host ? record.endDeviceId : record.deviceId,
                   starts_on_host ? record.endContextId : record.contextId, record.streamId};
  if (stream.device == INT_MAX) stream = {devices_.empty() ? 0 : *devices_.begin(), 0, stream.id};
  devices_.insert(stream.device);
  const std::string name = "[CUDA graph " + std::to_string(record.graphId) + "]";
  AddIfInside(
      KernelEvent{.work = {stream, TimeOf(record), cuda_.correlations.Widen(record.correlationId)},
                  .name = name,
                  .whole_graph = record.graphId},
      builder);
}

AllocationEvent RecordDecoder::AllocationOf(const CUpti_ActivityMemory3& record) {
  return {.time_ns = static_cast<int64_t>(record.timestamp),
          .correlation = cuda_.correlations.Widen(record.correlationId),
          .address = record.address,
          .bytes = record.bytes,
          .device = record.deviceId,
          .kind = MemoryKindOf(record.memoryKind),
          .is_release = record.memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE};
}

CallEvent RecordDecoder::CallOf(const CUpti_ActivityAPI& record, const CallNames& names) {
  return {.thread = record.threadId,
          .time = TimeOf(record),
          .correlation = cuda_.correlations.Widen(record.correlationId),
          .name = names[record.cbid],
          .result = record.returnValue};
}

void RecordDecoder::Decode(const CUpti_Activity& record, ChunkBuilder& builder) {
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      AddKernel(KernelOf(As<CUpti_ActivityKernel9>(record)), builder);
      break;
    case CUPTI_ACTIVITY_KIND_MEMCPY: {
      const auto& copy = As<CUpti_ActivityMemcpy5>(record);
      TransferEvent event{WorkOf(copy), CopyOf(copy)};
      if (cuda_.cupti.version() >= kFirstVersionWithBatches) {
        event.transfer.copy_count = As<CUpti_ActivityMemcpy6>(record).copyCount;
      }
      AddIfInside(event, builder);
      break;
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY2: {
      const auto& copy = As<CUpti_ActivityMemcpyPtoP4>(record);
      TransferEvent event{WorkOf(copy), CopyOf(copy)};
      event.transfer.source_device = copy.srcDeviceId;
      event.transfer.destination_device = copy.dstDeviceId;
      AddIfInside(event, builder);
      break;
    }
    case CUPTI_ACTIVITY_KIND_MEMSET: {
      const auto& fill = As<CUpti_ActivityMemset4>(record);
      AddIfInside(TransferEvent{WorkOf(fill),
                                {.bytes = fill.bytes,
                                 .kind = TransferKind::kMemset,
                                 .destination = MemoryKindOf(fill.memoryKind)}},
                  builder);
      break;
    }
    case CUPTI_ACTIVITY_KIND_GRAPH_TRACE:
      AddWholeGraph(As<CUpti_ActivityGraphTrace2>(record), builder);
      break;
    case CUPTI_ACTIVITY_KIND_MEMORY2: {
      const AllocationEvent allocation = AllocationOf(As<CUpti_ActivityMemory3>(record));
      if (IsInside(allocation.correlation) && !own_->HasAllocation(allocation))
        builder.Add(allocation);
      break;
    }
    case CUPTI_ACTIVITY_KIND_RUNTIME:
      AddUnlessOwn(CallOf(As<CUpti_ActivityAPI>(record), cuda_.runtime_calls), builder);
      break;
    case CUPTI_ACTIVITY_KIND_DRIVER:
      AddUnlessOwn(CallOf(As<CUpti_ActivityAPI>(record), cuda_.driver_calls), builder);
      break;
    default:
      if (const std::optional<SliceRecord> slice = SliceOf(record)) {
        AddSlice(*slice, builder);
      } else {
        builder.description().CountLoss(loss::kUnknownRecords, 1);
      }
  }
}

}  // namespace klt::agent
