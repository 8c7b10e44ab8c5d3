#include "viewer_cli/exchange/imported.h"

#include <absl/strings/str_cat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <utility>

#include "common/run/trace_paths.h"
#include "proto/chunk_builder.h"
#include "proto/chunk_frame.h"
#include "proto/notices.h"
#include "viewer_cli/exchange/stream_overlap.h"
#include "viewer_cli/io/file_kind.h"
#include "viewer_cli/io/temporary_file.h"

namespace klt::viewer {
namespace {

namespace fs = std::filesystem;

// Where the origin lies on the recording's clock, which has no negative times.
constexpr int64_t kOriginNs = int64_t{1} << 52;

Interval& TimeOf(KernelEvent& event) { return event.work.time; }
Interval& TimeOf(TransferEvent& event) { return event.work.time; }
template <typename Event>
Interval& TimeOf(Event& event) {
  return event.time;
}

class ProcessWriter {
 public:
  ProcessWriter(const Imported& imported, uint64_t recording_id, uint64_t run_id,
                std::function<void(std::string_view)> write)
      : imported_(imported),
        builder_(recording_id, run_id,
                 {.read_clock =
                      [this] {
                        const int64_t unix_ns =
                            std::clamp<int64_t>(imported_.origin_unix_ns, 0, INT64_MAX / 2);
                        return ClockSnapshot{end_ns_, unix_ns + (end_ns_ - kOriginNs)};
                      },
                  .write = std::move(write)}) {}

  void Write(const ImportedProcess& process) {
    Describe(process);
    Add(process.kernels);
    Add(process.transfers);
    Add(process.slices);
    Add(process.syncs);
    Add(process.calls, [&](CallEvent& call) {
      const auto id = process.python_stacks.find(call.correlation);
      if (id != process.python_stacks.end())
        call.python_stack = imported_.PythonFrameWithId(id->second);
    });
    // Files list an outer range before an inner one of the same times, and we store it after.
    Add(std::vector(process.ranges.rbegin(), process.ranges.rend()));
    Add(process.spans);
    for (AllocationEvent allocation : process.allocations) {
      allocation.time_ns = OnOurClock(allocation.time_ns);
      builder_.Add(allocation);
    }
    for (const GraphNodeEvent& node : process.graph_nodes) builder_.Add(node);
    for (const CountersEvent& counters : process.counters) builder_.Add(counters);
    for (const DeviceSamples& run : process.samples) AddSamples(run);
    for (const auto& [correlation, id] : process.call_stacks) {
      const auto stack = imported_.stacks.find(id);
      if (stack != imported_.stacks.end()) builder_.Add(CallStackEvent{correlation, stack->second});
    }
    for (const auto& [correlation, graph_node, variant] : process.code_variants) {
      builder_.AddCodeVariant(correlation, variant, graph_node);
    }
    for (size_t i = process.cut_ranges.size(); i-- > 0;) {
      AddOpenRange(process.cut_ranges[i], OnOurClock(process.cut_ranges[i].time.end_ns));
    }
    for (const RangeEvent& range : process.open_ranges) AddOpenRange(range, end_ns_);
    builder_.Finish();
  }

 private:
  // Unsigned, so that a nonsensical time wraps; the reader skips and counts those.
  int64_t OnOurClock(int64_t time_ns) const {
    return static_cast<int64_t>(static_cast<uint64_t>(time_ns) - imported_.origin_ns + kOriginNs);
  }

  void AddSamples(DeviceSamples run) {
    run.samples.start_ns = std::clamp<int64_t>(OnOurClock(run.samples.start_ns), -1, 2 * kOriginNs);
    // The builder adds them up. The reader skips and counts a run that ends in nonsense.
    int64_t left_ns = INT64_MAX / 2;
    for (int64_t& ns : run.samples.durations_ns) {
      ns = std::clamp<int64_t>(ns, 0, left_ns);
      left_ns -= ns;
    }
    builder_.Add(run);
  }

  void AddOpenRange(RangeEvent range, int64_t end_ns) {
    const int64_t start_ns = OnOurClock(range.time.start_ns);
    range.time = {start_ns, std::max(start_ns, end_ns)};
    if (!builder_.AddOpenRange(range)) builder_.description().CountLoss(loss::kNvtxDropped, 1);
  }

  void Describe(const ImportedProcess& process) {
    Description& description = builder_.description();
    ProcessInfo info = process.info;
    info.producer = imported_.producer;
    info.start_ns = process.life ? OnOurClock(process.life->start_ns) : kOriginNs;
    if (process.life)
      end_ns_ = std::clamp(OnOurClock(process.life->end_ns), end_ns_, 2 * kOriginNs);
    info.has_windows = !process.windows.empty();
    for (const Interval window : process.windows) {
      description.SetWindow({OnOurClock(window.start_ns), OnOurClock(window.end_ns)});
    }
    description.SetProcess(std::move(info));
    for (const Notice& notice : process.notices) description.AddNotice(notice);
    std::map<uint32_t, DeviceInfo> devices;
    for (const KernelEvent& kernel : process.kernels) devices[kernel.work.stream.device];
    for (const TransferEvent& transfer : process.transfers) devices[transfer.work.stream.device];
    for (const SliceEvent& slice : process.slices) {
      if (slice.track.owner != TrackOwner::kThread) devices[slice.track.stream.device];
    }
    for (const AllocationEvent& allocation : process.allocations) devices[allocation.device];
    for (const CountersEvent& launch : process.counters) devices[launch.device];
    for (auto& [index, device] : devices) {
      if (process.devices.contains(index)) device = process.devices.at(index);
      device.index = index;
      description.SetDevice(device);
    }
    for (const auto& [id, thread] : process.threads) {
      description.NameThread(id, thread.name, thread.priority);
    }
  }

  template <typename Event>
  void Add(const std::vector<Event>& events) {
    Add(events, [](Event& /*event*/) {});
  }

  template <typename Event>
  void Add(const std::vector<Event>& events, const auto& complete) {
    for (Event event : events) {
      complete(event);
      Interval& time = TimeOf(event);
      time = time == kNoTime ? Interval{}
                             : Interval{OnOurClock(time.start_ns), OnOurClock(time.end_ns)};
      end_ns_ = std::clamp(time.end_ns, end_ns_, 2 * kOriginNs);
      builder_.Add(event);
    }
  }

  const Imported& imported_;
  int64_t end_ns_ = kOriginNs;
  ChunkBuilder builder_;
};

// Two imports of one process get the same id, so that a reader of both counts it once.
uint64_t RecordingIdOf(const Imported& imported, const ImportedProcess& process) {
  uint64_t id = 0;
  ProcessWriter(imported, /*recording_id=*/1, /*run_id=*/1, [&](std::string_view chunk) {
    id = 31 * id + std::hash<std::string_view>()(chunk);
  }).Write(process);
  return id | 1;  // 0 is for chunks of no recording.
}

// SQLite reads neither gzip nor a pipe.
absl::Status ImportCopy(UnpackedFile& file, Imported& imported) {
  std::error_code ignored;
  std::string path = fs::temp_directory_path(ignored) / "kernelight-XXXXXX";
  const int descriptor = mkstemp(path.data());
  if (descriptor < 0) return absl::PermissionDeniedError(CannotWriteMessage(path, errno));
  close(descriptor);
  const TemporaryFile temporary(path);
  std::ofstream copy(path, std::ios::binary);
  (copy << &file).flush();
  absl::Status status = file.status();
  if (!copy || file.sgetc() != EOF) {
    status.Update(absl::DataLossError("cannot unpack " + file.path() + " to " + path +
                                      ". Make room there, or set TMPDIR to another folder."));
  }
  return status.ok() ? ImportNsysSqlite(path, file.path(), imported) : status;
}

absl::Status ImportByKind(const std::string& path, Imported& imported) {
  UnpackedFile file(path);
  const auto [kind, name_and_advice] = Sniff(path, file.Head());
  if (!file.status().ok()) return file.status();
  std::error_code ignored;
  switch (kind) {
    case FileKind::kJson:
      return ImportJson(file, imported);
    case FileKind::kSqlite:
      if (file.is_gzipped() || !fs::is_regular_file(path, ignored))
        return ImportCopy(file, imported);
      return ImportNsysSqlite(path, path, imported);
    case FileKind::kEmpty:
      return absl::FailedPreconditionError(path + " is empty. Copy or export it again.");
    case FileKind::kTrace:
      return absl::FailedPreconditionError(
          path + " is a Kernelight trace already; " +
          (file.is_gzipped() ? "unpack it with gunzip, and every command reads it."
                             : "every command reads it."));
    case FileKind::kOther:
      break;
  }
  return absl::FailedPreconditionError(
      path + " is " + std::string(name_and_advice.empty() ? kNotImportable : name_and_advice));
}

}  // namespace

absl::Status Import(const std::string& path, Imported& imported) {
  absl::Status status = ImportByKind(path, imported);
  for (auto& [id, process] : imported.processes) {
    // A replayed launch has the duration that its counters measured, and may reach into the next.
    if (process.counters.empty()) NoteOverlapOnStreams(process);
  }
  return status;
}

bool Imported::is_empty() const {
  return std::all_of(processes.begin(), processes.end(),
                     [](const auto& entry) { return entry.second.is_empty(); });
}

std::string_view Imported::Keep(const std::string& text) {
  if (text.size() <= kMaxTextBytes) return *texts_.insert(text).first;
  if (!std::exchange(has_cut_a_text_, true)) {
    absences.push_back(absl::StrCat("names of over ", kMaxTextBytes >> 20, " MiB, cut to that"));
  }
  return Keep(text.substr(0, kMaxTextBytes));
}

PythonStack Imported::Keep(PythonFrameInfo frame) {
  constexpr uint32_t kDeepestStack = 512;
  const uint32_t depth = python_depths_[frame.caller];
  if (depth == kDeepestStack) return frame.caller;
  for (std::string* text :
       {&frame.file, &frame.function, &frame.module_path, &frame.module_class}) {
    if (text->size() > kMaxTextBytes) *text = Keep(*text);
  }
  const PythonStack stack = std::make_shared<const PythonFrameInfo>(std::move(frame));
  return python_depths_.emplace(stack, depth + 1).first->first;
}

absl::Status WriteImported(const Imported& imported, uint64_t run_id, std::ostream& out) {
  bool fits = true;
  const auto write = [&](std::string_view chunk) {
    fits = fits && chunk.size() <= kMaxChunkBodyBytes;
    out << chunk;
  };
  for (const auto& [id, process] : imported.processes) {
    if (process.is_empty()) continue;
    ProcessWriter(imported, RecordingIdOf(imported, process), run_id, write).Write(process);
  }
  if (fits) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("an event or a description is larger than ", kMaxChunkBodyBytes >> 20,
                   " MiB, as in no real trace. Export the file again."));
}

}  // namespace klt::viewer
