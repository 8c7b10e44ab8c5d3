// The Activity API: records, and the buffers that each thread's records go into.
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "tests/fake_cupti/fake_cupti.h"

namespace klt::fake {
namespace {

using RecordSize = uint64_t;
constexpr int64_t kNever = INT64_MAX;

// CUPTI 12.6 fills the structs that came before.
template <typename Record>
RecordSize SizeOf() {
  static const bool is_old = Setting("FAKE_CUPTI_VERSION", 130001) < 130000;
  static const bool lacks_batches = Setting("FAKE_CUPTI_VERSION", 130001) < 26;
  if (is_old && std::is_same_v<Record, CUpti_ActivityKernel10>)
    return sizeof(CUpti_ActivityKernel9);
  if (lacks_batches && std::is_same_v<Record, CUpti_ActivityMemcpy6>)
    return sizeof(CUpti_ActivityMemcpy5);
  if (is_old && std::is_same_v<Record, CUpti_ActivityMemory4>) return sizeof(CUpti_ActivityMemory3);
  return sizeof(Record);
}

// As in CUPTI, only its kind tells how long a record is.
std::array<std::atomic<RecordSize>, 1024> sizes_by_kind;

// As in CUPTI, such a record has no times, and the highest bit of its kind is set.
struct Unfinished {
  uint8_t* record;
  CUpti_ActivityKind kind;
  size_t times_offset;  // Of the record's start, which its end follows.
  std::array<uint64_t, 2> times;
  int64_t complete_ns;
  std::shared_ptr<void> buffer_hold;

  void Finish(int64_t now_ns) const {
    if (complete_ns <= now_ns) std::memcpy(record + times_offset, &times, sizeof times);
    std::memcpy(record, &kind, sizeof kind);
  }
};

struct Buffer {
  uint8_t* memory = nullptr;
  size_t capacity = 0;
  size_t used = 0;
  std::shared_ptr<void> hold = std::make_shared<char>();  // Shared with its unfinished records.
};

// As in CUPTI, the buffer callbacks run under the lock.
struct Activity {
  std::mutex mutex;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  std::set<CUpti_ActivityKind> kinds;
  std::set<std::pair<CUpti_ActivityKind, CUpti_CallbackId>> calls;
  std::map<pid_t, Buffer> open;
  std::list<Buffer> closed;
  // As in CUPTI 13, a thread's records are finished in order, whatever their streams.
  std::map<pid_t, std::deque<Unfinished>> unfinished;
  std::set<std::string> names;
  size_t dropped = 0;
  bool traces_device_graphs = false;
  int64_t kernels_to_drop = Setting("FAKE_CUPTI_DROP", 0);
  int64_t kernels_to_leave_untimed = Setting("FAKE_CUPTI_UNTIMED", 0);
  int64_t kernels_to_disguise = Setting("FAKE_CUPTI_UNKNOWN", 0);
  const bool records_kernels = Setting("FAKE_CUPTI_NO_KERNELS", 0) == 0;
  const int64_t skew_ns = Setting("FAKE_CUPTI_SKEW_US", 0) * 1000;
  int signal_to_raise = static_cast<int>(Setting("FAKE_CUPTI_SIGNAL", 0));
  bool keeps_a_buffer = Setting("FAKE_CUPTI_KEEP", 0) != 0;
  Buffer kept;

  void Deliver(bool forced) {
    const int64_t now_ns = NowNs();
    for (auto thread = unfinished.begin(); thread != unfinished.end();) {
      std::deque<Unfinished>& records = thread->second;
      for (; !records.empty() && (forced || records.front().complete_ns <= now_ns);
           records.pop_front()) {
        records.front().Finish(now_ns);
      }
      thread = records.empty() ? unfinished.erase(thread) : std::next(thread);
    }
    if (!closed.empty() && std::exchange(keeps_a_buffer, false)) {
      kept = closed.front();
      closed.pop_front();
    }
    if (kept.memory != nullptr) std::memset(kept.memory, 0xFF, kept.capacity);
    closed.remove_if([&](const Buffer& buffer) {
      if (buffer.hold.use_count() > 1) return false;
      complete(nullptr, 0, buffer.memory, buffer.capacity, buffer.used);
      return true;
    });
  }

  template <typename Record>
  void Append(const Record& record, int64_t complete_ns = 0, RecordSize size = SizeOf<Record>()) {
    Buffer& buffer = open[ThreadId()];
    if (buffer.used + size > buffer.capacity) {
      if (buffer.memory != nullptr) closed.push_back(std::exchange(buffer, {}));
      Deliver(/*forced=*/false);
      size_t max_records = 0;
      request(&buffer.memory, &buffer.capacity, &max_records);
      if (buffer.memory == nullptr) std::abort();  // CUPTI before 12.9 crashes.
    }
    uint8_t* address = buffer.memory + buffer.used;
    sizes_by_kind.at(record.kind) = size;
    buffer.used += size;
    if constexpr (requires { record.start; }) {
      if (complete_ns != 0) {
        // A replayed launch holds no other record up.
        unfinished[complete_ns == kNever ? 0 : ThreadId()].push_back({address,
                                                                      record.kind,
                                                                      offsetof(Record, start),
                                                                      {record.start, record.end},
                                                                      complete_ns,
                                                                      buffer.hold});
        Record begun = record;
        begun.start = begun.end = 0;
        const uint32_t marked_kind = record.kind | uint32_t{1} << 31;
        std::memcpy(&begun.kind, &marked_kind, sizeof marked_kind);
        std::memcpy(address, &begun, size);
        return;
      }
    }
    std::memcpy(address, &record, size);
  }
};

Activity& TheActivity() {
  static auto* const activity = new Activity;
  return *activity;
}

template <typename Body>
CUptiResult ServeLocked(const char* function, Body body) {
  return Serve(function, [&] {
    const std::lock_guard lock(TheActivity().mutex);
    body(TheActivity());
  });
}

CUptiResult SwitchCall(const char* function, CUpti_ActivityKind kind, CUpti_CallbackId id,
                       bool enable) {
  return ServeLocked(function, [&](Activity& activity) {
    activity.calls.erase({kind, id});
    // As in CUPTI 13.0, this succeeds and has no effect once CUDA has started.
    if (enable && !HasContext()) activity.calls.emplace(kind, id);
  });
}

template <typename Record>
Record Placed(CUpti_ActivityKind kind, const Work& work, const Placement& placement) {
  Record record{};
  record.kind = kind;
  record.start = placement.start_ns;
  record.end = placement.end_ns;
  record.deviceId = placement.device;
  record.contextId = placement.device + 1;
  record.streamId = work.stream;
  record.correlationId = placement.correlation;
  record.graphNodeId = placement.graph_node;
  return record;
}

void AppendKernel(Activity& activity, const Work& work, const Placement& placement) {
  auto record =
      Placed<CUpti_ActivityKernel10>(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, work, placement);
  if (!activity.kinds.contains(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)) return;
  if (activity.signal_to_raise != 0) std::raise(std::exchange(activity.signal_to_raise, 0));
  if (!activity.records_kernels) return;
  if (record.start != 0) {
    record.start -= activity.skew_ns;
    record.end -= activity.skew_ns;
  }
  if (activity.kernels_to_drop-- > 0) {
    ++activity.dropped;
    return;
  }
  if (const int64_t left = activity.kernels_to_leave_untimed--; left > 0) {
    record.end = left % 3 == 0 ? record.start - 1 : 0;
    if (left % 3 == 1) record.start = 0;
  } else if (activity.kernels_to_disguise-- > 0) {
    record.kind = static_cast<CUpti_ActivityKind>(1000);
  }
  record.name = activity.names.insert(work.name).first->c_str();
  record.gridX = work.grid[0];
  record.gridY = work.grid[1];
  record.gridZ = work.grid[2];
  record.blockX = work.block[0];
  record.blockY = work.block[1];
  record.blockZ = work.block[2];
  record.registersPerThread = work.registers;
  record.staticSharedMemory = work.static_shared_bytes;
  record.dynamicSharedMemory = work.dynamic_shared_bytes;
  // CUPTI 13.0 never completes the record of a replayed launch.
  activity.Append(record, placement.end_ns == 0 ? kNever : placement.end_ns);
}

template <typename Record>
Record Copy(CUpti_ActivityKind kind, const Work& work, const Placement& placement) {
  const uint8_t host =
      work.pinned ? CUPTI_ACTIVITY_MEMORY_KIND_PINNED : CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
  const uint8_t device = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
  auto record = Placed<Record>(kind, work, placement);
  record.bytes = work.bytes;
  record.copyKind = work.direction;
  record.srcKind = work.direction == CUPTI_ACTIVITY_MEMCPY_KIND_HTOD ? host : device;
  record.dstKind = work.direction == CUPTI_ACTIVITY_MEMCPY_KIND_DTOH ? host : device;
  return record;
}

}  // namespace

bool TracesKernels() {
  const std::lock_guard lock(TheActivity().mutex);
  return TheActivity().kinds.contains(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

void Cupti::Record(const Work& work, const Placement& placement) {
  Activity& activity = TheActivity();
  const std::lock_guard lock(activity.mutex);
  const auto append = [&](const auto& record) {
    if (activity.kinds.contains(CUpti_ActivityKind{record.kind})) {
      activity.Append(record, placement.end_ns);
    }
  };
  if (work.kind == Work::Kind::kKernel) {
    AppendKernel(activity, work, placement);
  } else if (work.kind == Work::Kind::kMemset) {
    auto record = Placed<CUpti_ActivityMemset4>(CUPTI_ACTIVITY_KIND_MEMSET, work, placement);
    record.bytes = work.bytes;
    record.memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    append(record);
  } else if (work.direction == CUPTI_ACTIVITY_MEMCPY_KIND_PTOP) {
    auto record = Copy<CUpti_ActivityMemcpyPtoP4>(CUPTI_ACTIVITY_KIND_MEMCPY2, work, placement);
    record.srcDeviceId = placement.device;
    record.dstDeviceId = placement.device + 1;
    append(record);
  } else {
    auto record = Copy<CUpti_ActivityMemcpy6>(CUPTI_ACTIVITY_KIND_MEMCPY, work, placement);
    record.copyCount = work.copy_count;
    append(record);
  }
}

namespace {
std::atomic<CUpti_TimestampCallbackFunc> tools_clock = nullptr;
}  // namespace

uint64_t Cupti::ReadClock() {
  const CUpti_TimestampCallbackFunc read = tools_clock;
  return read != nullptr ? read() : NowNs();
}

void Cupti::Record(const CUpti_ActivityAPI& call) {
  Activity& activity = TheActivity();
  const std::lock_guard lock(activity.mutex);
  const CUpti_ActivityKind kind = call.kind;
  if (activity.kinds.contains(kind) || activity.calls.contains({kind, uint32_t{call.cbid}})) {
    activity.Append(call);
  }
}

void Cupti::Record(const CUpti_ActivityMemory4& allocation) {
  Activity& activity = TheActivity();
  const std::lock_guard lock(activity.mutex);
  if (activity.kinds.contains(CUPTI_ACTIVITY_KIND_MEMORY2)) activity.Append(allocation);
}

bool Cupti::Record(const CUpti_ActivityGraphTrace2& graph) {
  Activity& activity = TheActivity();
  const std::lock_guard lock(activity.mutex);
  // CUPTI 13.0 would overwrite the times of the earlier records of this graph's nodes.
  static auto* const traced_by_node = new std::set<uint32_t>;
  const uint32_t id = graph.graphId;
  if (!activity.kinds.contains(CUPTI_ACTIVITY_KIND_GRAPH_TRACE)) {
    traced_by_node->insert(id);
    return false;
  }
  if (traced_by_node->contains(id)) std::abort();
  activity.Append(graph, static_cast<int64_t>(graph.end));
  return true;
}

void Cupti::Record(const CUpti_Activity& record, size_t size) {
  Activity& activity = TheActivity();
  const std::lock_guard lock(activity.mutex);
  const CUpti_ActivityKind kind = record.kind;
  const bool is_on = kind == CUPTI_ACTIVITY_KIND_DEVICE_GRAPH_TRACE
                         ? activity.traces_device_graphs &&
                               activity.kinds.contains(CUPTI_ACTIVITY_KIND_GRAPH_TRACE)
                         : activity.kinds.contains(kind);
  if (is_on) activity.Append(record, 0, size);
}

}  // namespace klt::fake

using namespace klt::fake;

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType) { return InjectedFault(__func__); }

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc funcTimestamp) {
  return Serve(__func__, [&] { tools_clock = funcTimestamp; });
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
                                           CUpti_BuffersCallbackCompleteFunc funcBufferCompleted) {
  return ServeLocked(__func__, [&](Activity& activity) {
    activity.request = funcBufferRequested;
    activity.complete = funcBufferCompleted;
  });
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute, size_t*, void*) {
  return InjectedFault(__func__);
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  // CUPTI 13.0 crashes a little later, on a graph that was made before this kind was first on.
  static std::atomic<bool> has_traced_graphs = false;
  if (kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE && !has_traced_graphs.exchange(true) && HasContext())
    std::abort();
  return ServeLocked(__func__, [&](Activity& activity) { activity.kinds.insert(kind); });
}

CUptiResult cuptiActivityConfigureUnifiedMemoryCounter(CUpti_ActivityUnifiedMemoryCounterConfig*,
                                                       uint32_t) {
  return InjectedFault(__func__);
}

CUptiResult cuptiActivityEnableDeviceGraph(uint8_t enable) {
  return ServeLocked(__func__,
                     [&](Activity& activity) { activity.traces_device_graphs = enable != 0; });
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  return ServeLocked(__func__, [&](Activity& activity) { activity.kinds.erase(kind); });
}

CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId cbid, uint8_t enable) {
  return SwitchCall(__func__, CUPTI_ACTIVITY_KIND_RUNTIME, cbid, enable != 0);
}

CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId cbid, uint8_t enable) {
  return SwitchCall(__func__, CUPTI_ACTIVITY_KIND_DRIVER, cbid, enable != 0);
}

// Closes the open buffers. Unless forced, it returns only those whose records are all complete.
CUptiResult cuptiActivityFlushAll(uint32_t flag) {
  return ServeLocked(__func__, [&](Activity& activity) {
    for (auto& [thread, buffer] : activity.open) activity.closed.push_back(std::move(buffer));
    activity.open.clear();
    activity.Deliver((flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) != 0);
  });
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t* dropped) {
  return ServeLocked(__func__,
                     [&](Activity& activity) { *dropped = std::exchange(activity.dropped, 0); });
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t validBufferSizeBytes,
                                       CUpti_Activity** record) {
  return Serve(__func__, [&] {
    uint8_t* next = buffer;
    if (*record != nullptr) {
      next = reinterpret_cast<uint8_t*>(*record) + sizes_by_kind.at((*record)->kind);
    }
    if (next >= buffer + validBufferSizeBytes) return CUPTI_ERROR_MAX_LIMIT_REACHED;
    uint32_t kind = 0;
    std::memcpy(&kind, next, sizeof kind);
    if (kind >= sizes_by_kind.size() || sizes_by_kind[kind] == 0) return CUPTI_ERROR_INVALID_KIND;
    *record = reinterpret_cast<CUpti_Activity*>(next);
    return CUPTI_SUCCESS;
  });
}

// Not CUPTI's. The number of record kinds and single calls that are on.
extern "C" size_t FakeRecordsEnabled() {
  const std::lock_guard lock(TheActivity().mutex);
  return TheActivity().kinds.size() + TheActivity().calls.size();
}
