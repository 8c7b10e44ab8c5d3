#include "viewer_cli/exchange/imported.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "proto/chunk_builder.h"
#include "proto/chunk_frame.h"
#include "proto/trace_paths.h"

namespace klt::viewer {
namespace {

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
  ProcessWriter(const Imported& imported, uint64_t run_id, std::ostream& out)
      : imported_(imported),
        builder_(
            RandomId(), run_id,
            {.read_clock =
                 [this] {
                   return ClockSnapshot{end_ns_, imported_.origin_unix_ns + (end_ns_ - kOriginNs)};
                 },
             .write = [&out](std::string_view chunk) { out << chunk; }}) {}

  void Write(const ImportedProcess& process) {
    Describe(process);
    Add(process.kernels);
    Add(process.transfers);
    Add(process.syncs);
    Add(process.calls);
    // Files list an outer range before an inner one of the same times, and we store it after.
    Add(std::vector(process.ranges.rbegin(), process.ranges.rend()));
    Add(process.spans);
    for (AllocationEvent allocation : process.allocations) {
      allocation.time_ns = OnOurClock(allocation.time_ns);
      builder_.Add(allocation);
    }
    for (const GraphNodeEvent& node : process.graph_nodes) builder_.Add(node);
    for (const CountersEvent& counters : process.counters) builder_.Add(counters);
    for (const auto& [correlation, id] : process.call_stacks) {
      const auto stack = imported_.stacks.find(id);
      if (stack != imported_.stacks.end()) builder_.Add(CallStackEvent{correlation, stack->second});
    }
    for (RangeEvent range : process.open_ranges) {
      const int64_t start_ns = OnOurClock(range.time.start_ns);
      range.time = {start_ns, std::max(start_ns, end_ns_)};
      if (!builder_.AddOpenRange(range)) builder_.description().CountLoss(loss::kNvtxDropped, 1);
    }
    builder_.Finish();
  }

 private:
  // Unsigned, so that a nonsensical time wraps; the reader skips and counts those.
  int64_t OnOurClock(int64_t time_ns) const {
    return static_cast<int64_t>(static_cast<uint64_t>(time_ns) - imported_.origin_ns + kOriginNs);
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
    std::map<uint32_t, DeviceInfo> devices;
    for (const KernelEvent& kernel : process.kernels) devices[kernel.work.stream.device];
    for (const TransferEvent& transfer : process.transfers) devices[transfer.work.stream.device];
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
    for (Event event : events) {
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

}  // namespace

absl::Status Import(const std::string& path, Imported& imported) {
  std::ifstream file(path, std::ios::binary);
  std::array<char, 64> bytes{};
  file.read(bytes.data(), bytes.size());
  if (!file.is_open() || file.bad()) {
    return absl::NotFoundError(
        absl::StrCat("cannot read ", path, ": ", std::strerror(errno), ". Check the name."));
  }
  const std::string_view head(bytes.data(), file.gcount());
  if (head.empty()) return absl::DataLossError(path + " is empty. Copy or export it again.");
  if (head.starts_with("SQLite format 3")) return ImportNsysSqlite(path, imported);
  if (head.find(kChunkMarker) != std::string_view::npos) {
    return absl::FailedPreconditionError(path +
                                         " is a Kernelight trace already; every command reads it.");
  }
  if (path.ends_with(".nsys-rep") || path.ends_with(".qdrep")) {
    return absl::FailedPreconditionError(path +
                                         " is in Nsight Systems' own format. Run `nsys export "
                                         "--type sqlite` on it, and import the .sqlite file.");
  }
  if (path.ends_with(".ncu-rep")) {
    return absl::FailedPreconditionError(
        path +
        " is a report of Nsight Compute, which cannot be imported. `kernelight record --set basic` "
        "takes counters.");
  }
  return ImportPytorchJson(path, imported);
}

bool Imported::is_empty() const {
  return std::all_of(processes.begin(), processes.end(),
                     [](const auto& entry) { return entry.second.is_empty(); });
}

void WriteImported(const Imported& imported, uint64_t run_id, std::ostream& out) {
  for (const auto& [id, process] : imported.processes) {
    if (!process.is_empty()) ProcessWriter(imported, run_id, out).Write(process);
  }
}

}  // namespace klt::viewer
