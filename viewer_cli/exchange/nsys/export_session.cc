#include <absl/time/time.h>

#include <map>
#include <set>

#include "common/base/text.h"
#include "proto/version.h"
#include "viewer_cli/analysis/metrics/device_attributes.h"
#include "viewer_cli/exchange/nsys/export_context.h"
#include "viewer_cli/exchange/nsys/nsys_schema.h"

namespace klt::viewer {
namespace {

using Table = SqliteWriter::Table;

constexpr int64_t kBeyondOrdinals = 1000;

int64_t GlobalVid(int64_t global_id) { return nsys::GlobalId(nsys::MachineOf(global_id), 0, 0); }

// `entries` is "NAME=Label,...", numbered from `first`. Queries join on these names and labels.
void AddEnum(Table& table, const std::string& prefix, std::string_view entries, int64_t first = 0) {
  for (const std::string_view entry : SplitList(entries, ",")) {
    const size_t equals = entry.find('=');
    table.Insert(
        {first++, prefix + std::string(entry.substr(0, equals)), entry.substr(equals + 1)});
  }
}

void ExportEnums(SqliteWriter& file) {
  const auto table = [&](const char* name) -> Table& {
    return file.AddTable(name, "id INTEGER PRIMARY KEY, name TEXT, label TEXT");
  };
  AddEnum(table("ENUM_CUDA_MEMCPY_OPER"), "CUDA_MEMCPY_KIND_",
          "UNKNOWN=Unknown, HTOD=Host-to-Device, DTOH=Device-to-Host, HTOA=Host-to-Array, "
          "ATOH=Array-to-Host, ATOA=Array-to-Array, ATOD=Array-to-Device, DTOA=Device-to-Array, "
          "DTOD=Device-to-Device, HTOH=Host-to-Host, PTOP=Peer-to-Peer, UVM_HTOD=Unified "
          "Host-to-Device, UVM_DTOH=Unified Device-to-Host, UVM_DTOD=Unified Device-to-Device");
  AddEnum(table("ENUM_CUDA_UNIF_MEM_MIGRATION"), "CUDA_UNIFIED_MEMORY_MIGRATION_CAUSE_",
          "UNKNOWN=Unknown, USER=User prefetch, COHERENCE=Page fault, PREFETCH=Speculative "
          "prefetch, EVICTION=Eviction, ACCESS_COUNTERS=Access counters");
  AddEnum(table("ENUM_CUDA_MEM_KIND"), "CUDA_MEMOPR_MEMORY_KIND_",
          "PAGEABLE=Pageable, PINNED=Pinned, DEVICE=Device, ARRAY=Array, MANAGED=Managed, "
          "DEVICE_STATIC=Device Static, MANAGED_STATIC=Managed Static, UNKNOWN=Unknown");
  AddEnum(table("ENUM_CUPTI_SYNC_TYPE"), "CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_",
          "UNKNOWN=Unknown, EVENT_SYNCHRONIZE=Event sync, STREAM_WAIT_EVENT=Stream wait sync, "
          "STREAM_SYNCHRONIZE=Stream sync, CONTEXT_SYNCHRONIZE=Context sync");
  AddEnum(table("ENUM_CUDA_DEV_MEM_EVENT_OPER"), "CUDA_DEV_MEM_EVENT_OPR_",
          "ALLOCATION=Allocation, DEALLOCATION=Deallocation");
  AddEnum(table("ENUM_NSYS_EVENT_CLASS"), "TRACE_PROCESS_EVENT_",
          "CUDA_RUNTIME=CUDA runtime, CUDA_DRIVER=CUDA driver");
  Table& types = table("ENUM_NSYS_EVENT_TYPE");
  for (const auto& [id, name] : {std::pair(nsys::kMark, "NvtxMark"),
                                 {nsys::kCategory, "NvtxCategory"},
                                 {nsys::kPushPop, "NvtxPushPopRange"},
                                 {nsys::kStartEnd, "NvtxStartEndRange"},
                                 {nsys::kDomainCreate, "NvtxDomainCreate"}}) {
    types.Insert({id, name, name});
  }
}

void ExportOrigin(ExportContext& context) {
  Table& about = context.file().AddTable("META_DATA_EXPORT", "name TEXT, value TEXT");
  for (const auto& [name, value] : std::initializer_list<std::pair<const char*, std::string_view>>{
           {"EXPORT_PRODUCT_NAME", "Kernelight"},
           {"EXPORT_PRODUCT_VERSION", kProducer.substr(kProducer.find(' ') + 1)},
           {"EXPORT_SCHEMA_VERSION", "3.20.2"},
           {"EXPORT_SCHEMA_VERSION_MAJOR", "3"},
           {"EXPORT_SCHEMA_VERSION_MINOR", "20"},
           {"EXPORT_SCHEMA_VERSION_MICRO", "2"}}) {
    about.Insert({name, value});
  }
  const int64_t unix_ns = context.trace().origin_unix_ns;
  context.file()
      .AddTable("TARGET_INFO_SESSION_START_TIME", "utcEpochNs, utcTime TEXT, localTime TEXT")
      .Insert({unix_ns, absl::FormatTime("%Y-%m-%dT%H:%M:%S", absl::FromUnixNanos(unix_ns),
                                         absl::UTCTimeZone())});
}

void ExportProcesses(ExportContext& context) {
  const Trace& trace = context.trace();
  SqliteWriter& file = context.file();
  Table& processes = file.AddTable("PROCESSES", "globalPid, pid, name TEXT");
  Table& hosts = file.AddTable("TARGET_INFO_SYSTEM_ENV",
                               "globalVid, devStateName TEXT, name TEXT, nameEnum, value TEXT");
  std::set<int64_t> machines;
  int64_t end_ns = 0;
  for (uint32_t i = 0; i < trace.processes.size(); ++i) {
    const ProcessInfo& info = trace.processes[i].info;
    const std::string program = info.arguments.empty() ? "" : info.arguments.front();
    processes.Insert({context.GlobalPid(i), info.pid, program.substr(program.rfind('/') + 1)});
    if (const int64_t machine = GlobalVid(context.GlobalPid(i)); machines.insert(machine).second) {
      hosts.Insert({machine, nullptr, "Hostname", nullptr, info.host});
    }
    end_ns = std::max(end_ns, context.axis().Time(i, trace.processes[i].end_ns));
  }
  file.AddTable("ANALYSIS_DETAILS", "globalVid, duration, startTime, stopTime")
      .Insert({nsys::GlobalId(1, 0, 0), end_ns, 0, end_ns});
  Table& names = file.AddTable("ThreadNames", "nameId, priority, globalTid").Create();
  for (uint32_t i = 0; i < trace.threads.size(); ++i) {
    const Thread& thread = trace.threads[i];
    names.Insert({context.StringId(thread.name), thread.priority, context.GlobalTid(i)});
  }
}

// Queries find a GPU by taking its ordinal for its id, so hosts share a row where their GPUs are
// alike. A second kind of GPU with one ordinal gets an id that no ordinal reaches.
void ExportDevices(ExportContext& context) {
  const Trace& trace = context.trace();
  Table& gpus = context.file().AddTable("TARGET_INFO_GPU",
                                        "vmId, id, name TEXT, chipName TEXT, totalMemory, "
                                        "l2CacheSize, smCount, computeMajor, computeMinor");
  Table& ordinals = context.file().AddTable("TARGET_INFO_CUDA_DEVICE", "gpuId, cudaId, pid");
  // The same by process, since that table cannot tell equal pids apart.
  Table& owners = context.file().AddTable("KERNELIGHT_DEVICES", "gpuId, cudaId, globalPid");
  gpus.Create();
  ordinals.Create();
  std::map<std::pair<uint32_t, std::string>, int64_t> ids;
  std::set<int64_t> used_ids;
  std::set<std::pair<uint32_t, uint32_t>> listed;
  for (uint32_t i = 0; i < trace.processes.size(); ++i) {
    const uint32_t pid = trace.processes[i].info.pid;
    for (const auto& [index, device] : trace.processes[i].devices) {
      const auto [entry, is_new] = ids.try_emplace({index, device.name}, index);
      int64_t& id = entry->second;
      if (is_new) {
        while (!used_ids.insert(id).second) id += kBeyondOrdinals;
        gpus.Insert({GlobalVid(context.GlobalPid(i)), id, device.name, device.chip,
                     device.memory_bytes, AttributeOf(device, Attribute::kL2Bytes),
                     AttributeOf(device, Attribute::kSmCount),
                     AttributeOf(device, Attribute::kComputeMajor),
                     AttributeOf(device, Attribute::kComputeMinor)});
      }
      if (listed.insert({pid, index}).second) ordinals.Insert({id, index, pid});
      owners.Insert({id, index, context.GlobalPid(i)});
    }
  }
}

void ExportStreams(ExportContext& context) {
  Table& streams = context.file().AddTable(
      "TARGET_INFO_CUDA_STREAM", "streamId, hwId, vmId, processId, contextId, priority, flag");
  Table& names = context.file().AddTable("KERNELIGHT_STREAM_NAMES",
                                         "globalPid, deviceId, contextId, streamId, name TEXT");
  for (const auto& [process, key, name] : context.trace().streams) {
    const int64_t id = context.GlobalPid(process);
    if (!name.empty()) names.Insert({id, key.device, key.context, key.id, name});
    streams.Insert({key.id, nsys::MachineOf(id) >> 8, nsys::MachineOf(id) & 0xFF, nsys::PidOf(id),
                    key.context});
  }
}

}  // namespace

void ExportSession(ExportContext& context) {
  ExportEnums(context.file());
  ExportOrigin(context);
  ExportProcesses(context);
  ExportDevices(context);
  ExportStreams(context);
}

}  // namespace klt::viewer
