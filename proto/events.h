// What goes into a trace, as plain values. trace.proto explains each field; the enums have its
// numbers.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace klt {

using Dim3 = std::array<uint32_t, 3>;

enum class TransferKind : uint8_t {
  kUnknown = 0,
  kHostToDevice = 1,
  kDeviceToHost = 2,
  kHostToArray = 3,
  kArrayToHost = 4,
  kArrayToArray = 5,
  kArrayToDevice = 6,
  kDeviceToArray = 7,
  kDeviceToDevice = 8,
  kHostToHost = 9,
  kPeerToPeer = 10,
  kMemset = 32,
};

enum class MemoryKind : uint8_t {
  kUnknown = 0,
  kPageable = 1,
  kPinned = 2,
  kDevice = 3,
  kArray = 4,
  kManaged = 5,
  kDeviceStatic = 6,
  kManagedStatic = 7,
};

enum class SyncKind : uint8_t {
  kUnknown = 0,
  kEvent = 1,
  kStreamWaitsEvent = 2,
  kStream = 3,
  kContext = 4,
};

enum class RangeStyle : uint8_t { kPushPop = 0, kStartEnd = 1, kMark = 2 };

enum class ArgumentType : uint8_t {
  kUnsigned = 0,
  kSigned = 1,
  kReal = 2,
  kText = 3,
  kAddress = 4,
  kBytes = 5,
  kColor = 6,
  kCategory = 7,
};

enum class TrackOwner : uint8_t { kThread = 0, kDevice = 1, kStream = 2 };
enum class TrackUse : uint8_t { kNone = 0, kCompute = 1, kCopy = 2, kHost = 3 };

enum class SpanKind : uint8_t {
  kUnknown = 0,
  kProfilerSetup = 1,
  kKernelReplay = 2,
  kWaitBeforeReplay = 3,
  kCudaStartup = 4,
  kCounterPasses = 5,
  kWaitBeforeUpload = 6,
};

enum class CounterMethod : uint8_t {
  kUnknown = 0,
  kKernelReplay = 1,
  kLaterLaunches = 2,
  kSteps = 3,
  kRepetitions = 4,
  kApplicationRuns = 5,
  kSampled = 6,
};

enum class CacheState : uint8_t { kUnknown = 0, kWarm = 1, kCold = 2 };
enum class InstructionMethod : uint8_t { kUnknown = 0, kSampled = 1, kCounted = 2 };

struct Interval {
  int64_t start_ns = 0;
  int64_t end_ns = 0;

  int64_t duration_ns() const { return end_ns - start_ns; }
  bool operator==(const Interval&) const = default;
};

// CUPTI leaves zeros where it could not time a record.
inline bool IsTimed(Interval time) { return time.start_ns > 0 && time.end_ns >= time.start_ns; }

struct ClockSnapshot {
  int64_t monotonic_ns = 0;
  int64_t unix_ns = 0;
};

struct StreamKey {
  uint32_t device = 0;
  uint32_t context = 0;
  uint32_t id = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 sees a 0 in the generated comparison.
  std::strong_ordering operator<=>(const StreamKey&) const = default;
};

struct LaunchShape {
  Dim3 grid{};
  Dim3 block{};
  Dim3 cluster{};
  uint32_t registers_per_thread = 0;
  uint32_t static_shared_bytes = 0;
  uint32_t dynamic_shared_bytes = 0;
  uint32_t local_bytes_per_thread = 0;
  uint32_t shared_config_bytes = 0;
};

// What kernels, copies and memsets have in common.
struct StreamWork {
  StreamKey stream{};
  Interval time{};
  uint64_t correlation = 0;
  uint64_t graph_node = 0;
};

struct KernelEvent {
  StreamWork work{};
  std::string_view name{};
  LaunchShape shape{};
  uint32_t whole_graph = 0;
};

struct Transfer {
  uint64_t bytes = 0;
  TransferKind kind = TransferKind::kUnknown;
  MemoryKind source = MemoryKind::kUnknown;
  MemoryKind destination = MemoryKind::kUnknown;
  uint32_t source_device = 0;
  uint32_t destination_device = 0;
  uint64_t copy_count = 1;  // More for a batch.
};

struct TransferEvent {
  StreamWork work{};
  Transfer transfer{};
};

struct SyncEvent {
  Interval time{};
  uint64_t correlation = 0;
  SyncKind kind = SyncKind::kUnknown;
  uint32_t context = 0;
  uint32_t stream = 0;
};

struct ModuleInfo {
  std::string path{};
  std::string build_id{};
};

struct StackFrame {
  const ModuleInfo* module = nullptr;
  uint64_t address = 0;
};

struct PythonFrameInfo;
// The innermost frame, or null. The encoder looks at each object only once for a chunk, so hand it
// the same one again for the same stack.
using PythonStack = std::shared_ptr<const PythonFrameInfo>;

struct PythonFrameInfo {
  PythonStack caller{};
  std::string file{};
  std::string function{};
  uint32_t line = 0;
  std::string module_path{};
  std::string module_class{};
  bool is_backward_node = false;
};

struct CallEvent {
  uint32_t thread = 0;
  Interval time{};
  uint64_t correlation = 0;
  std::string_view name{};
  uint32_t result = 0;
  PythonStack python_stack{};
};

struct Argument {
  std::string_view name{};
  ArgumentType type = ArgumentType::kUnsigned;
  uint64_t bits = 0;        // Of an int64_t, a double or a uint64_t.
  std::string_view text{};  // Of a text. A reader also gives a category its name here.
};

struct RangeEvent {
  uint32_t thread = 0;
  Interval time{};
  std::string_view name{};
  std::string_view domain{};
  RangeStyle style = RangeStyle::kPushPop;
  std::span<const Argument> arguments{};
};

struct SliceTrack {
  std::string_view kind{};  // One of slice_kinds.h.
  TrackUse use = TrackUse::kNone;
  TrackOwner owner = TrackOwner::kThread;
  uint32_t thread = 0;
  StreamKey stream{};
};

struct SliceEvent {
  SliceTrack track{};
  Interval time{};
  uint64_t correlation = 0;
  std::string_view name{};
  std::span<const Argument> arguments{};
  PythonStack python_stack{};
  std::span<const StackFrame> stack{};
};

struct SpanEvent {
  SpanKind kind = SpanKind::kUnknown;
  uint32_t thread = 0;
  Interval time{};
  uint64_t correlation = 0;
};

struct AllocationEvent {
  int64_t time_ns = 0;
  uint64_t correlation = 0;
  uint64_t address = 0;
  uint64_t bytes = 0;
  uint32_t device = 0;
  MemoryKind kind = MemoryKind::kUnknown;
  bool is_release = false;
};

struct ScopeRange {
  std::string name{};
  std::string domain{};
};

struct GraphNodeEvent {
  uint64_t node = 0;
  uint64_t original = 0;
  std::vector<ScopeRange> scope{};
  PythonStack python_stack{};
};

struct CallStackEvent {
  uint64_t correlation = 0;
  std::vector<StackFrame> frames{};
};

struct MetricInfo {
  std::string name{};
  std::string unit{};
};

struct Samples {
  std::vector<MetricInfo> metrics{};
  int64_t start_ns = 0;
  std::vector<int64_t> durations_ns{};
  std::vector<float> values{};  // Sample by sample.
};

struct DeviceSamples {
  uint32_t device = 0;
  int64_t interval_ns = 0;
  Samples samples{};
};

struct ClockReadings {
  std::vector<uint32_t> sm_mhz{};
  std::vector<uint32_t> memory_mhz{};
};

struct CountersEvent {
  uint64_t correlation = 0;
  uint64_t launch = 0;
  std::string kernel_name{};
  uint32_t device = 0;
  CounterMethod method = CounterMethod::kUnknown;
  uint32_t passes = 0;
  CacheState cache = CacheState::kUnknown;
  std::vector<MetricInfo> metrics{};
  std::vector<double> values{};
  bool ran_apart = false;
  ClockReadings clocks{};
  Samples samples{};
  uint32_t missing_passes = 0;
  std::optional<float> work_spread{};
  uint64_t group_end_correlation = 0;
  uint64_t graph_node = 0;
};

struct InstructionValues {
  InstructionMethod method = InstructionMethod::kUnknown;
  uint64_t stand_in_correlation = 0;
  uint64_t cubin_id = 0;
  std::string function{};
  std::vector<MetricInfo> metrics{};
  std::vector<uint64_t> offsets{};
  std::vector<uint64_t> values{};  // Row by row.
  uint32_t sample_period_cycles = 0;
};

struct SourceFile {
  std::string path{};
  std::string content{};
  int64_t modified_unix_s = 0;
};

struct Comment {
  std::string text{};
  std::string author{};
  int64_t unix_ns = 0;
  std::string kernel{};
  std::string section{};
};

struct Notice {
  std::string code{};     // One of notices.h.
  std::string message{};  // Names the cause and the fix.

  bool operator==(const Notice&) const = default;
};

struct ProcessInfo {
  uint32_t pid = 0;
  uint32_t parent_pid = 0;
  std::string host{};
  uint64_t clock_domain = 0;
  std::vector<std::string> arguments{};
  std::vector<std::string> environment{};
  std::string options{};
  std::string producer{};
  int64_t start_ns = 0;
  uint32_t cupti_version = 0;
  uint32_t driver_version = 0;
  bool has_windows = false;
};

struct Topology {
  std::string pci_address{};
  std::optional<uint32_t> numa_node{};
  std::string local_cpus{};
  std::string allowed_cpus{};
  std::optional<std::map<uint32_t, std::string>> link_peers{};  // By link.
};

struct DeviceInfo {
  uint32_t index = 0;
  std::string name{};
  std::string chip{};
  uint64_t memory_bytes = 0;
  std::map<uint32_t, int64_t> attributes{};
  std::optional<Topology> topology{};
};

}  // namespace klt
