#include <absl/strings/str_cat.h>

#include "proto/text.h"
#include "viewer_cli/analysis/device_attributes.h"
#include "viewer_cli/exchange/imported.h"
#include "viewer_cli/exchange/sqlite_reader.h"

namespace klt::viewer {
namespace {

using Row = SqliteReader::Row;

// Values of NVTX_EVENTS.eventType.
constexpr int64_t kMark = 34;
constexpr int64_t kPushPop = 59;
constexpr int64_t kStartEnd = 60;
constexpr int64_t kDomainCreate = 75;

// A global id is a machine, a process and a thread; the last two take 24 bits each.
uint32_t PidOf(int64_t global_id) { return (global_id >> 24) & 0xFFFFFF; }
uint32_t TidOf(int64_t global_id) { return global_id & 0xFFFFFF; }

// Its kinds are ours less one, with "unknown" at the end.
MemoryKind MemoryKindOf(std::optional<int64_t> kind) {
  const bool is_known = kind && *kind >= 0 && *kind < static_cast<int>(MemoryKind::kManagedStatic);
  return is_known ? static_cast<MemoryKind>(*kind + 1) : MemoryKind::kUnknown;
}

TransferKind CopyKindOf(int64_t kind) {
  const bool is_known = kind >= 0 && kind <= static_cast<int>(TransferKind::kPeerToPeer);
  return is_known ? static_cast<TransferKind>(kind) : TransferKind::kUnknown;
}

// From the call, since some exports label a cudaStreamSynchronize as a wait for an event.
SyncKind SyncKindOf(std::string_view call) {
  const auto has = [call](std::string_view part) { return call.find(part) != call.npos; };
  return has("StreamWaitEvent")     ? SyncKind::kStreamWaitsEvent
         : has("EventSynchronize")  ? SyncKind::kEvent
         : has("StreamSynchronize") ? SyncKind::kStream
         : has("Synchronize")       ? SyncKind::kContext
                                    : SyncKind::kUnknown;
}

// As its own reports do: cudaMalloc_v3020 loses its version, and cudaGraphLaunch_v10000 keeps it.
std::string_view CallName(std::string_view name) {
  const size_t suffix = name.rfind("_v");
  const bool has_short_version = suffix != std::string_view::npos && name.size() - suffix == 6 &&
                                 ParseCount(name.substr(suffix + 2));
  return has_short_version ? name.substr(0, suffix) : name;
}

StreamWork WorkOf(const Row& row) {
  return {.stream = {row.Small("deviceId"), row.Small("contextId"), row.Small("streamId")},
          .time = {row["start"], row["end"]},
          .correlation = static_cast<uint64_t>(row["correlationId"]),
          .graph_node = static_cast<uint64_t>(row.Integer("graphNodeId").value_or(0))};
}

class Importer {
 public:
  Importer(SqliteReader& file, Imported& imported) : file_(file), imported_(imported) {}

  // Returns false if the file has none of the tables of events.
  bool Run() {
    ReadTable("StringIds", "names", [&](const Row& row) {
      strings_[row["id"]] = imported_.Keep(row.Text("value").value_or(""));
    });
    ReadEvents("CUPTI_ACTIVITY_KIND_KERNEL", "kernels", &Importer::AddKernel);
    ReadEvents("CUPTI_ACTIVITY_KIND_MEMCPY", "copies", &Importer::AddCopy);
    ReadEvents("CUPTI_ACTIVITY_KIND_MEMSET", "memsets", &Importer::AddMemset);
    ReadEvents("CUPTI_ACTIVITY_KIND_RUNTIME", "CUDA calls", &Importer::AddCall);
    file_.ForEachRow("NVTX_EVENTS", [&](const Row& row) {
      if (row["eventType"] == kDomainCreate) domains_[DomainKey(row)] = NvtxText(row);
    });
    ReadEvents("NVTX_EVENTS", "NVTX ranges", &Importer::AddRange);
    ReadSyncs();
    ReadDescriptions();
    return has_events_;
  }

 private:
  bool ReadTable(const std::string& table, const char* content,
                 const std::function<void(const Row&)>& visit) {
    if (file_.ForEachRow(table, visit)) return true;
    imported_.absences.push_back(absl::StrCat("no ", content, ": there is no table ", table));
    return false;
  }

  void ReadEvents(const std::string& table, const char* content,
                  void (Importer::*add)(const Row&)) {
    uint64_t untimed = 0;
    has_events_ |= ReadTable(table, content, [&](const Row& row) {
      const bool may_be_open = add == &Importer::AddRange;
      if (row.Integer("start") && (may_be_open || row.Integer("end"))) return (this->*add)(row);
      ++untimed;
    });
    if (untimed > 0) {
      imported_.absences.push_back(
          absl::StrCat(untimed, " ", content, " without start or end, left out"));
    }
  }

  std::string_view String(std::optional<int64_t> id) {
    const auto found = id ? strings_.find(*id) : strings_.end();
    return found != strings_.end() ? found->second : "(no name)";
  }
  ImportedProcess& ProcessOf(int64_t global_id) { return imported_.processes[PidOf(global_id)]; }

  void AddKernel(const Row& row) {
    const auto optional = [&](const char* column) {
      return static_cast<uint32_t>(row.Integer(column).value_or(0));
    };
    const std::optional<int64_t> name = row.Integer("demangledName");
    ProcessOf(row["globalPid"])
        .kernels.push_back(
            {.work = WorkOf(row),
             .name = String(name ? *name : row["shortName"]),
             .shape = {
                 .grid = {row.Small("gridX"), row.Small("gridY"), row.Small("gridZ")},
                 .block = {row.Small("blockX"), row.Small("blockY"), row.Small("blockZ")},
                 .cluster = {optional("clusterX"), optional("clusterY"), optional("clusterZ")},
                 .registers_per_thread = row.Small("registersPerThread"),
                 .static_shared_bytes = row.Small("staticSharedMemory"),
                 .dynamic_shared_bytes = row.Small("dynamicSharedMemory"),
                 .local_bytes_per_thread = optional("localMemoryPerThread"),
                 .shared_config_bytes = optional("sharedMemoryExecuted")}});
  }

  void AddCopy(const Row& row) {
    ProcessOf(row["globalPid"])
        .transfers.push_back(
            {WorkOf(row),
             {.bytes = static_cast<uint64_t>(row["bytes"]),
              .kind = CopyKindOf(row["copyKind"]),
              .source = MemoryKindOf(row.Integer("srcKind")),
              .destination = MemoryKindOf(row.Integer("dstKind")),
              .source_device = static_cast<uint32_t>(row.Integer("srcDeviceId").value_or(0)),
              .destination_device =
                  static_cast<uint32_t>(row.Integer("dstDeviceId").value_or(0))}});
  }

  void AddMemset(const Row& row) {
    ProcessOf(row["globalPid"])
        .transfers.push_back({WorkOf(row),
                              {.bytes = static_cast<uint64_t>(row["bytes"]),
                               .kind = TransferKind::kMemset,
                               .destination = MemoryKindOf(row.Integer("memKind"))}});
  }

  void AddCall(const Row& row) {
    const int64_t thread = row["globalTid"];
    ProcessOf(thread).calls.push_back({TidOf(thread),
                                       {row["start"], row["end"]},
                                       static_cast<uint64_t>(row["correlationId"]),
                                       CallName(String(row["nameId"])),
                                       row.Small("returnValue")});
  }

  static std::pair<uint32_t, int64_t> DomainKey(const Row& row) {
    return {PidOf(row["globalTid"]), row.Integer("domainId").value_or(0)};
  }

  std::string_view NvtxText(const Row& row) {
    const std::optional<int64_t> id = row.Integer("textId");
    return id ? String(id) : imported_.Keep(row.Text("text").value_or(""));
  }

  void AddRange(const Row& row) {
    const int64_t type = row["eventType"];
    if (type != kMark && type != kPushPop && type != kStartEnd) return;
    const auto key = DomainKey(row);
    if (key.second != 0 && !domains_.contains(key)) {
      domains_[key] = imported_.Keep(absl::StrCat("domain ", key.second));
    }
    const std::optional<int64_t> end = type == kMark ? row["start"] : row.Integer("end");
    ImportedProcess& process = ProcessOf(row["globalTid"]);
    (end ? process.ranges : process.open_ranges)
        .push_back({TidOf(row["globalTid"]),
                    {row["start"], end.value_or(0)},
                    NvtxText(row),
                    domains_[key],
                    type == kMark      ? RangeStyle::kMark
                    : type == kPushPop ? RangeStyle::kPushPop
                                       : RangeStyle::kStartEnd});
  }

  void ReadSyncs() {
    std::map<std::pair<uint32_t, uint64_t>, SyncKind> kinds;
    for (const auto& [pid, process] : imported_.processes) {
      for (const CallEvent& call : process.calls) {
        const SyncKind kind = SyncKindOf(call.name);
        if (kind != SyncKind::kUnknown) kinds[{pid, call.correlation}] = kind;
      }
    }
    file_.ForEachRow("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", [&](const Row& row) {
      const StreamWork work = WorkOf(row);
      ProcessOf(row["globalPid"])
          .syncs.push_back({work.time, work.correlation,
                            kinds[{PidOf(row["globalPid"]), work.correlation}], work.stream.context,
                            work.stream.id == UINT32_MAX ? 0 : work.stream.id});
    });
  }

  void ReadDescriptions() {
    file_.ForEachRow("TARGET_INFO_SESSION_START_TIME",
                     [&](const Row& row) { imported_.origin_unix_ns = row["utcEpochNs"]; });
    file_.ForEachRow("PROCESSES", [&](const Row& row) {
      ProcessOf(row["globalPid"]).info.arguments = {row.Text("name").value_or("")};
    });
    file_.ForEachRow("ThreadNames", [&](const Row& row) {
      ProcessOf(row["globalTid"]).threads[TidOf(row["globalTid"])] = {
          std::string(String(row["nameId"])), row.Integer("priority")};
    });
    std::map<uint32_t, DeviceInfo> gpus;
    ReadTable("TARGET_INFO_GPU", "device details", [&](const Row& row) {
      DeviceInfo& gpu = gpus[row.Small("id")];
      gpu = {.name = row.Text("name").value_or(""),
             .chip = row.Text("chipName").value_or(""),
             .memory_bytes = static_cast<uint64_t>(row.Integer("totalMemory").value_or(0))};
      SetAttribute(gpu, Attribute::kSmCount, row.Integer("smCount"));
      SetAttribute(gpu, Attribute::kL2Bytes, row.Integer("l2CacheSize"));
      SetAttribute(gpu, Attribute::kComputeMajor, row.Integer("computeMajor"));
      SetAttribute(gpu, Attribute::kComputeMinor, row.Integer("computeMinor"));
    });
    for (auto& [pid, process] : imported_.processes) process.devices = gpus;
    // CUDA_VISIBLE_DEVICES gives each process its own numbering.
    file_.ForEachRow("TARGET_INFO_CUDA_DEVICE", [&](const Row& row) {
      imported_.processes[row.Small("pid")].devices[row.Small("cudaId")] = gpus[row.Small("gpuId")];
    });
  }

  SqliteReader& file_;
  Imported& imported_;
  absl::flat_hash_map<int64_t, std::string_view> strings_;
  std::map<std::pair<uint32_t, int64_t>, std::string_view> domains_;
  bool has_events_ = false;
};

}  // namespace

absl::Status ImportNsysSqlite(const std::string& path, Imported& imported) {
  SqliteReader file(path);
  imported.producer = "Nsight Systems, imported";
  const bool has_events = Importer(file, imported).Run();
  if (!file.error().empty()) {
    return absl::DataLossError(path + " is cut or damaged (" + file.error() +
                               "). Copy or export it again.");
  }
  if (!has_events) {
    return absl::FailedPreconditionError(
        path +
        " is an SQLite file with none of Nsight Systems' CUDA or NVTX tables. Record with `nsys "
        "profile --trace=cuda,nvtx`.");
  }
  for (const std::string& column : file.missing_columns()) {
    imported.absences.push_back("no column " + column + "; it reads as 0");
  }
  return absl::OkStatus();
}

}  // namespace klt::viewer
