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

  void Write(uint32_t pid, const ImportedProcess& process) {
    Describe(pid, process);
    Add(process.kernels);
    Add(process.transfers);
    Add(process.syncs);
    Add(process.calls);
    Add(process.ranges);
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

  void Describe(uint32_t pid, const ImportedProcess& process) {
    Description& description = builder_.description();
    ProcessInfo info = process.info;
    info.pid = pid;
    info.producer = imported_.producer;
    info.start_ns = kOriginNs;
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
      time = {OnOurClock(time.start_ns), OnOurClock(time.end_ns)};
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
  return ImportPytorchJson(path, imported);
}

void WriteImported(const Imported& imported, uint64_t run_id, std::ostream& out) {
  for (const auto& [pid, process] : imported.processes) {
    if (!process.is_empty()) ProcessWriter(imported, run_id, out).Write(pid, process);
  }
}

}  // namespace klt::viewer
