#include "cupti_agent/cupti/slice_records.h"

#include <cstddef>

#include "proto/slice_kinds.h"

namespace klt::agent {
namespace {

struct GraphHostNodeRecord {
  CUpti_ActivityKind kind;
  uint32_t stream;
  uint32_t context;
  uint32_t device;
  uint32_t correlation;
  uint32_t graph;
  uint64_t node;
  uint32_t process;
  uint32_t thread;
  uint64_t start;
  uint64_t end;
};
#if CUPTI_API_VERSION >= 130100
static_assert(
    kGraphHostNodeKind == CUPTI_ACTIVITY_KIND_GRAPH_HOST_NODE &&
    offsetof(GraphHostNodeRecord, stream) == offsetof(CUpti_ActivityGraphHostNode, streamId) &&
    offsetof(GraphHostNodeRecord, device) == offsetof(CUpti_ActivityGraphHostNode, deviceId) &&
    offsetof(GraphHostNodeRecord, graph) == offsetof(CUpti_ActivityGraphHostNode, graphId) &&
    offsetof(GraphHostNodeRecord, end) == offsetof(CUpti_ActivityGraphHostNode, end));
#endif

static_assert(slice::kMigrationCauses.size() ==
              CUPTI_ACTIVITY_UNIFIED_MEMORY_MIGRATION_CAUSE_ACCESS_COUNTERS + 1);

std::optional<SliceRecord> MigrationOf(const CUpti_ActivityUnifiedMemoryCounter2& record) {
  const auto counter = record.counterKind;
  const bool is_to_host = counter == CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH;
  const bool is_between_gpus =
      counter == CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD;
  if (!is_to_host && !is_between_gpus &&
      counter != CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD) {
    return std::nullopt;
  }
  const size_t cause = record.flags < slice::kMigrationCauses.size() ? record.flags : 0;
  SliceRecord migration{
      .track = {.kind = slice::kMigration,
                .use = TrackUse::kCopy,
                .owner = TrackOwner::kDevice,
                .stream = {.device = is_to_host ? record.srcId : record.dstId}},
      .time = TimeOf(record),
      .name = std::string(slice::kMigrationNames[is_between_gpus ? 2
                                                 : is_to_host    ? 1
                                                                 : 0]),
      .arguments = {{slice::kBytes, ArgumentType::kBytes, record.value},
                    {slice::kCause, ArgumentType::kText, 0, slice::kMigrationCauses[cause]},
                    {slice::kAddress, ArgumentType::kAddress, record.address}}};
  if (is_between_gpus) {
    migration.arguments.push_back({slice::kSourceDevice, ArgumentType::kUnsigned, record.srcId});
  }
  return migration;
}

SliceRecord DecompressionOf(const CUpti_ActivityMemDecompress& record) {
  return {.track = {.kind = slice::kDecompression,
                    .use = TrackUse::kCopy,
                    .owner = TrackOwner::kStream,
                    .stream = {record.deviceId, record.contextId, record.streamId}},
          .time = TimeOf(record),
          .correlation = record.correlationId,
          .name = std::string(slice::kDecompression),
          .arguments = {{slice::kBytes, ArgumentType::kBytes, record.sourceBytes},
                        {"operations", ArgumentType::kUnsigned, record.numberOfOperations}}};
}

// Its stream is only one of the constants that say how it was launched.
SliceRecord DeviceGraphOf(const CUpti_ActivityDeviceGraphTrace& record) {
  return {.track = {.kind = slice::kDeviceGraph,
                    .use = TrackUse::kCompute,
                    .owner = TrackOwner::kDevice,
                    .stream = {.device = record.deviceId}},
          .time = TimeOf(record),
          .name = std::string(slice::kDeviceGraph) + " " + std::to_string(record.graphId),
          .arguments = {{"graph", ArgumentType::kUnsigned, record.graphId},
                        {"launched by graph", ArgumentType::kUnsigned, record.launcherGraphId}}};
}

SliceRecord HostNodeOf(const GraphHostNodeRecord& record) {
  return {.track = HostFunctionTrack({record.device, record.context, record.stream}),
          .time = TimeOf(record),
          .correlation = record.correlation,
          .name = std::string(slice::kHostFunction),
          .arguments = {{"graph", ArgumentType::kUnsigned, record.graph}}};
}

}  // namespace

std::optional<SliceRecord> SliceOf(const CUpti_Activity& record) {
  const CUpti_ActivityKind kind = record.kind;
  if (kind == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER) {
    return MigrationOf(reinterpret_cast<const CUpti_ActivityUnifiedMemoryCounter2&>(record));
  }
  if (kind == CUPTI_ACTIVITY_KIND_MEM_DECOMPRESS) {
    return DecompressionOf(reinterpret_cast<const CUpti_ActivityMemDecompress&>(record));
  }
  if (kind == CUPTI_ACTIVITY_KIND_DEVICE_GRAPH_TRACE) {
    return DeviceGraphOf(reinterpret_cast<const CUpti_ActivityDeviceGraphTrace&>(record));
  }
  if (kind == kGraphHostNodeKind) {
    return HostNodeOf(reinterpret_cast<const GraphHostNodeRecord&>(record));
  }
  return std::nullopt;
}

SliceTrack HostFunctionTrack(StreamKey stream) {
  return {.kind = slice::kHostFunction,
          .use = TrackUse::kHost,
          .owner = TrackOwner::kStream,
          .stream = stream};
}

}  // namespace klt::agent
