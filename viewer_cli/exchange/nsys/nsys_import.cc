#include "viewer_cli/exchange/nsys/nsys_import.h"

#include <absl/strings/str_cat.h>

#include <array>

#include "common/base/text.h"
#include "proto/slice_kinds.h"

namespace klt::viewer {
namespace {

using Row = SqliteReader::Row;
using nsys::MemoryKindOf;
using nsys::TidOf;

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
  // CUPTI gives zeros for work that it could not time.
  const Interval time = row.Integer("start") ? Interval{row["start"], row["end"]} : Interval{};
  return {.stream = {row.Small("deviceId"), row.Small("contextId"), row.Small("streamId")},
          .time = time == Interval{} ? kNoTime : time,
          .correlation = static_cast<uint64_t>(row["correlationId"]),
          .graph_node = static_cast<uint64_t>(row.Integer("graphNodeId").value_or(0))};
}

class Importer : SqliteImport {
 public:
  Importer(SqliteReader& reader, Imported& result) : SqliteImport{reader, result} {}

  // Returns false if the file has none of the tables of events.
  bool Run() {
    file.ForEachRow("META_DATA_EXPORT", [&](const Row& row) {
      if (row.Text("name") == "EXPORT_PRODUCT_NAME") is_ours_ = row.Text("value") == "Kernelight";
    });
    imported.producer = is_ours_ ? "Kernelight's SQLite, imported" : "Nsight Systems, imported";
    ReadTable("StringIds", "names", [&](const Row& row) {
      strings[row["id"]] = imported.Keep(row.Text("value").value_or(""));
    });
    ReadWork("KERNEL", "kernels", &Importer::AddKernel);
    ReadWork("MEMCPY", "copies", &Importer::AddCopy);
    ReadWork("MEMSET", "memsets", &Importer::AddMemset);
    if (file.HasTable("CUPTI_ACTIVITY_KIND_GRAPH_TRACE")) {
      ReadWork("GRAPH_TRACE", "graph launches", &Importer::AddGraph);
    }
    ReadEvents("CUPTI_ACTIVITY_KIND_RUNTIME", "CUDA calls", &Importer::AddCall);
    file.ForEachRow("NVTX_EVENTS", [&](const Row& row) {
      if (row["eventType"] == nsys::kDomainCreate) domains_[DomainKey(row)] = NvtxText(row);
    });
    file.ForEachRow("KERNELIGHT_CUT_RANGES", [&](const Row& row) {
      cut_ranges_.insert({row["globalTid"], row["start"], row["end"]});
    });
    ReadEvents("NVTX_EVENTS", "NVTX ranges", &Importer::AddRange);
    ReadSyncs();
    file.ForEachRow("CUDA_GPU_MEMORY_USAGE_EVENTS", [&](const Row& row) { AddAllocation(row); });
    ImportSession(*this);
    ImportAdditions(*this);
    return has_tables_;
  }

 private:
  using Adder = void (Importer::*)(const Row&);

  bool ReadTable(const std::string& table, const char* content,
                 const std::function<void(const Row&)>& visit) {
    if (file.ForEachRow(table, visit)) return true;
    imported.absences.push_back(absl::StrCat("no ", content, ": there is no table ", table));
    return false;
  }

  void ReadEvents(const std::string& table, const char* content, Adder add) {
    uint64_t untimed = 0;
    has_tables_ |= ReadTable(table, content, [&](const Row& row) {
      const bool may_be_open = add == &Importer::AddRange;
      if (row.Integer("start") && (may_be_open || row.Integer("end"))) return (this->*add)(row);
      ++untimed;
    });
    if (untimed > 0) {
      imported.absences.push_back(
          absl::StrCat(content, " without start or end: ", untimed, " left out"));
    }
  }

  void ReadWork(const std::string& kind, const char* content, Adder add) {
    ReadEvents(nsys::kTimedWork + kind, content, add);
    file.ForEachRow(nsys::kUntimedWork + kind, [&](const Row& row) { (this->*add)(row); });
  }

  void AddGraph(const Row& row) {
    // 0 would make it a kernel.
    const uint32_t graph = std::max(row.Small("graphId"), 1U);
    ProcessOf(row["globalPid"])
        .kernels.push_back({.work = WorkOf(row),
                            .name = imported.Keep(absl::StrCat("[CUDA graph ", graph, "]")),
                            .whole_graph = graph});
  }

  void AddAllocation(const Row& row) {
    ProcessOf(row["globalPid"])
        .allocations.push_back({.time_ns = row["start"],
                                .correlation = static_cast<uint64_t>(row["correlationId"]),
                                .address = static_cast<uint64_t>(row["address"]),
                                .bytes = static_cast<uint64_t>(row["bytes"]),
                                .device = row.Small("deviceId"),
                                .kind = MemoryKindOf(row.Integer("memKind")),
                                .is_release = row["memoryOperationType"] != 0});
  }

  void AddKernel(const Row& row) {
    const auto optional = [&](const char* column) {
      return static_cast<uint32_t>(row.Integer(column).value_or(0));
    };
    const std::optional<int64_t> name = row.Integer(is_ours_ ? "mangledName" : "demangledName");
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

  void AddMigration(const Row& row, std::string_view name) {
    const auto cause = static_cast<size_t>(row.Integer("migrationCause").value_or(0));
    std::vector<Argument> arguments = {
        {slice::kBytes, ArgumentType::kBytes, static_cast<uint64_t>(row["bytes"])},
        {slice::kCause, ArgumentType::kText, 0,
         slice::kMigrationCauses[cause < slice::kMigrationCauses.size() ? cause : 0]}};
    if (const std::optional<int64_t> address = row.Integer("virtualAddress")) {
      arguments.push_back(
          {slice::kAddress, ArgumentType::kAddress, static_cast<uint64_t>(*address)});
    }
    if (name == slice::kMigrationNames.back()) {
      arguments.push_back(
          {slice::kSourceDevice, ArgumentType::kUnsigned, row.Small("srcDeviceId")});
    }
    ProcessOf(row["globalPid"])
        .slices.push_back({.track = {.kind = slice::kMigration,
                                     .use = TrackUse::kCopy,
                                     .owner = TrackOwner::kDevice,
                                     .stream = {.device = row.Small("deviceId")}},
                           .time = WorkOf(row).time,
                           .name = name,
                           .arguments = imported.Keep(std::move(arguments))});
  }

  void AddCopy(const Row& row) {
    const uint64_t migration = static_cast<uint64_t>(row["copyKind"]) - nsys::kFirstMigration;
    if (migration < slice::kMigrationNames.size()) {
      return AddMigration(row, slice::kMigrationNames[migration]);
    }
    ProcessOf(row["globalPid"])
        .transfers.push_back(
            {WorkOf(row),
             {.bytes = static_cast<uint64_t>(row["bytes"]),
              .kind = CopyKindOf(row["copyKind"]),
              .source = MemoryKindOf(row.Integer("srcKind")),
              .destination = MemoryKindOf(row.Integer("dstKind")),
              .source_device = static_cast<uint32_t>(row.Integer("srcDeviceId").value_or(0)),
              .destination_device = static_cast<uint32_t>(row.Integer("dstDeviceId").value_or(0)),
              .copy_count = static_cast<uint64_t>(row.Integer("copyCount").value_or(1))}});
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
    if (const std::optional<int64_t> stack = row.Integer("callchainId")) {
      ProcessOf(thread).call_stacks.emplace_back(row["correlationId"], *stack);
    }
  }

  static std::pair<int64_t, int64_t> DomainKey(const Row& row) {
    return {nsys::WithoutThread(row["globalTid"]), row.Integer("domainId").value_or(0)};
  }

  std::string_view NvtxText(const Row& row) {
    const std::optional<int64_t> id = row.Integer("textId");
    return id ? String(id) : imported.Keep(row.Text("text").value_or(""));
  }

  void AddRange(const Row& row) {
    const int64_t type = row["eventType"];
    if (type != nsys::kMark && type != nsys::kPushPop && type != nsys::kStartEnd) return;
    const auto key = DomainKey(row);
    if (key.second != 0 && !domains_.contains(key)) {
      domains_[key] = imported.Keep(absl::StrCat("domain ", key.second));
    }
    const std::optional<int64_t> end = type == nsys::kMark ? row["start"] : row.Integer("end");
    ImportedProcess& process = ProcessOf(row["globalTid"]);
    const bool is_cut = end && cut_ranges_.contains({row["globalTid"], row["start"], *end});
    (is_cut ? process.cut_ranges
     : end  ? process.ranges
            : process.open_ranges)
        .push_back({TidOf(row["globalTid"]),
                    {row["start"], end.value_or(0)},
                    NvtxText(row),
                    domains_[key],
                    type == nsys::kMark      ? RangeStyle::kMark
                    : type == nsys::kPushPop ? RangeStyle::kPushPop
                                             : RangeStyle::kStartEnd});
  }

  void ReadSyncs() {
    std::map<std::pair<int64_t, uint64_t>, SyncKind> kinds;
    for (const auto& [id, process] : imported.processes) {
      for (const CallEvent& call : process.calls) {
        const SyncKind kind = SyncKindOf(call.name);
        if (kind != SyncKind::kUnknown) kinds[{id, call.correlation}] = kind;
      }
    }
    file.ForEachRow("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", [&](const Row& row) {
      if (!row.Integer("start") || !row.Integer("end")) return;
      const StreamWork work = WorkOf(row);
      const SyncKind kind = is_ours_
                                ? static_cast<SyncKind>(row["syncType"])
                                : kinds[{nsys::WithoutThread(row["globalPid"]), work.correlation}];
      ProcessOf(row["globalPid"])
          .syncs.push_back({work.time, work.correlation, kind, work.stream.context,
                            work.stream.id == nsys::kNoId ? 0 : work.stream.id});
    });
  }

  std::map<std::pair<int64_t, int64_t>, std::string_view> domains_;
  std::set<std::array<int64_t, 3>> cut_ranges_;
  bool is_ours_ = false;
  bool has_tables_ = false;
};

// nsys notes there why it got no events.
std::string WarningsOfCapture(SqliteReader& file) {
  constexpr int64_t kWarning = 2;
  constexpr int64_t kError = 3;
  std::set<std::string> warnings;
  file.ForEachRow("DIAGNOSTIC_EVENT", [&](const Row& row) {
    const std::string text = row.Text("text").value_or("");
    const bool is_relevant = text.find("CUDA") != text.npos || text.find("NVTX") != text.npos;
    if (row["severity"] == kError || (row["severity"] == kWarning && is_relevant))
      warnings.emplace(Trim(text));
  });
  if (warnings.empty()) return "";
  return " The capture warned: " + Join({warnings.begin(), warnings.end()}, " ");
}

absl::Status WhyEmpty(const std::string& path, SqliteReader& file, const Imported& imported,
                      bool has_tables) {
  if (!has_tables && !file.HasTable("StringIds")) {
    return absl::FailedPreconditionError(path +
                                         " is an SQLite file with none of Nsight Systems' tables. "
                                         "Import what `nsys export --type sqlite` writes.");
  }
  return absl::FailedPreconditionError(absl::StrCat(
      path, " has no CUDA or NVTX events",
      has_tables && !imported.absences.empty() ? " (" + Join(imported.absences, "; ") + ")" : "",
      ". Record with `nsys profile --trace=cuda,nvtx`, and check that the program uses CUDA inside "
      "the capture window.",
      WarningsOfCapture(file)));
}

}  // namespace

absl::Status ImportNsysSqlite(const std::string& path, const std::string& name,
                              Imported& imported) {
  SqliteReader file(path);
  const bool has_tables = Importer(file, imported).Run();
  if (!file.error().empty()) {
    return absl::DataLossError(name + " is cut or damaged (" + file.error() +
                               "). Copy or export it again.");
  }
  if (imported.is_empty()) return WhyEmpty(name, file, imported, has_tables);
  for (const std::string& column : file.missing_columns()) {
    imported.absences.push_back("no column " + column + "; it reads as 0");
  }
  return absl::OkStatus();
}

}  // namespace klt::viewer
