#include <absl/strings/str_replace.h>

#include <algorithm>

#include "common/run/ranks.h"
#include "viewer_cli/analysis/metrics/device_attributes.h"
#include "viewer_cli/exchange/nsys/nsys_import.h"

namespace klt::viewer {
namespace {

using Row = SqliteReader::Row;

void ImportProcesses(SqliteImport& source) {
  source.file.ForEachRow("PROCESSES", [&](const Row& row) {
    source.ProcessOf(row["globalPid"]).info.arguments = {row.Text("name").value_or("")};
  });
  source.file.ForEachRow("ThreadNames", [&](const Row& row) {
    source.ProcessOf(row["globalTid"]).threads[nsys::TidOf(row["globalTid"])] = {
        std::string(source.String(row["nameId"])), row.Integer("priority")};
  });
  std::map<int64_t, std::string> hosts;
  source.file.ForEachRow("TARGET_INFO_SYSTEM_ENV", [&](const Row& row) {
    if (row.Text("name") != "Hostname") return;
    hosts[nsys::MachineOf(row.Integer("globalVid").value_or(0))] = row.Text("value").value_or("");
  });
  for (auto& [id, process] : source.imported.processes) {
    process.info.host = hosts[nsys::MachineOf(id)];
  }
}

// The file has the environment only of the program that nsys started. That tells a rank if nsys
// was started for each rank, and nothing if it was started around the launcher.
void ImportRank(SqliteImport& source) {
  std::vector<ImportedProcess*> users;
  for (auto& [id, process] : source.imported.processes) {
    if (!process.kernels.empty()) users.push_back(&process);
  }
  if (users.size() != 1) return;
  source.file.ForEachRow("META_DATA_CAPTURE", [&](const Row& row) {
    if (row.Text("name") != "PROCESS_0:ENVIRONMENT_VARIABLE") return;
    std::string entry = absl::StrReplaceAll(row.Text("value").value_or(""), {{"\"", ""}});
    if (RankIn({entry})) users.front()->info.environment.push_back(std::move(entry));
  });
}

void ImportDevices(SqliteImport& source) {
  std::map<uint32_t, DeviceInfo> gpus;
  const bool has_gpus = source.file.ForEachRow("TARGET_INFO_GPU", [&](const Row& row) {
    DeviceInfo& gpu = gpus[row.Small("id")];
    gpu = {.name = row.Text("name").value_or(""),
           .chip = row.Text("chipName").value_or(""),
           .memory_bytes = static_cast<uint64_t>(row.Integer("totalMemory").value_or(0))};
    SetAttribute(gpu, Attribute::kSmCount, row.Integer("smCount"));
    SetAttribute(gpu, Attribute::kL2Bytes, row.Integer("l2CacheSize"));
    SetAttribute(gpu, Attribute::kComputeMajor, row.Integer("computeMajor"));
    SetAttribute(gpu, Attribute::kComputeMinor, row.Integer("computeMinor"));
  });
  if (!has_gpus) {
    source.imported.absences.emplace_back("no device details: there is no table TARGET_INFO_GPU");
  }
  // CUDA_VISIBLE_DEVICES gives each process its own numbering.
  std::map<uint32_t, std::map<uint32_t, uint32_t>> gpus_by_pid;
  source.file.ForEachRow("TARGET_INFO_CUDA_DEVICE", [&](const Row& row) {
    gpus_by_pid[row.Small("pid")][row.Small("cudaId")] = row.Small("gpuId");
  });
  for (auto& [id, process] : source.imported.processes) {
    process.devices = gpus;
    for (const auto& [ordinal, gpu] : gpus_by_pid[process.info.pid]) {
      process.devices[ordinal] = gpus[gpu];
    }
  }
  source.file.ForEachRow("KERNELIGHT_DEVICES", [&](const Row& row) {
    source.ProcessOf(row["globalPid"]).devices[row.Small("cudaId")] = gpus[row.Small("gpuId")];
  });
}

// Gives each node that was captured the push/pop ranges that were open on its thread.
void ImportGraphNodes(SqliteImport& source) {
  // For each thread, by time: the index of a node among its process's.
  std::map<int64_t, std::multimap<int64_t, size_t>> captures;
  source.file.ForEachRow("CUDA_GRAPH_NODE_EVENTS", [&](const Row& row) {
    std::vector<GraphNodeEvent>& nodes = source.ProcessOf(row["globalTid"]).graph_nodes;
    const auto original = static_cast<uint64_t>(row.Integer("originalGraphNodeId").value_or(0));
    if (original == 0) captures[row["globalTid"]].emplace(row["start"], nodes.size());
    nodes.push_back({static_cast<uint64_t>(row["graphNodeId"]), original});
  });
  for (const auto& [thread, nodes] : captures) {
    ImportedProcess& process = source.ProcessOf(thread);
    std::vector<RangeEvent> ranges = process.open_ranges;
    for (RangeEvent& range : ranges) range.time.end_ns = INT64_MAX;
    ranges.insert(ranges.end(), process.ranges.begin(), process.ranges.end());
    std::stable_sort(ranges.begin(), ranges.end(), [](const auto& a, const auto& b) {
      return a.time.start_ns < b.time.start_ns;
    });
    for (const RangeEvent& range : ranges) {
      if (range.thread != nsys::TidOf(thread) || range.style != RangeStyle::kPushPop) continue;
      for (auto node = nodes.lower_bound(range.time.start_ns);
           node != nodes.end() && node->first <= range.time.end_ns; ++node) {
        process.graph_nodes[node->second].scope.push_back(
            {std::string(range.name), std::string(range.domain)});
      }
    }
  }
}

}  // namespace

void ImportSession(SqliteImport& source) {
  source.file.ForEachRow("TARGET_INFO_SESSION_START_TIME", [&](const Row& row) {
    source.imported.origin_unix_ns = row["utcEpochNs"];
  });
  ImportProcesses(source);
  ImportRank(source);
  ImportDevices(source);
  ImportGraphNodes(source);
}

}  // namespace klt::viewer
